//go:build !unix

package shell

import "os/exec"

func endChildrenToo(*exec.Cmd) {}
