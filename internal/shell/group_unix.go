//go:build unix

package shell

import (
	"os/exec"
	"syscall"
)

// endChildrenToo gives the script a process group, so that a timeout leaves nothing running.
func endChildrenToo(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
