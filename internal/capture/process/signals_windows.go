package process

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

var forwarded = []os.Signal{os.Interrupt}

// sentByTerminal is always true, since a console sends Ctrl-C to all of its processes.
func sentByTerminal(os.Signal) bool { return true }

// Detach makes cmd outlive its parent and its console.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}
