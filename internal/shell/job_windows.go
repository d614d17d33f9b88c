package shell

import (
	"os/exec"
	"strconv"
)

// Line returns the arguments that run a command line in the system's shell.
func Line(line string) []string { return []string{"cmd", "/C", line} }

// isolate makes cancelling cmd end its children too.
func isolate(cmd *exec.Cmd) (killAll func()) {
	cmd.Cancel = func() error { return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run() }
	return func() {}
}
