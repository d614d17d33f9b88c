//go:build unix

package shell

import (
	"os/exec"
	"syscall"
)

// Line returns the arguments that run a command line in the system's shell.
func Line(line string) []string { return []string{"sh", "-c", line} }

// isolate gives cmd a process group of its own, and returns what kills the group.
func isolate(cmd *exec.Cmd) (killAll func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // the group is usually empty by now
}
