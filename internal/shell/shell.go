// Package shell runs the scripts that an operator wrote or approved: harvesters and gates.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Script is text for sh, and where it runs.
type Script struct {
	Text string
	// Workspace and Agent reach the script as WHET_DIR and WHET_AGENT.
	Workspace, Agent string
	Dir              string        // the current folder, if empty
	Timeout          time.Duration // 30 seconds, if 0
}

// Result is how a script ended, with the start of what it printed.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a script to its end. An exit code is no error, but running out of time is.
func Run(ctx context.Context, s Script) (Result, error) {
	if strings.TrimSpace(s.Text) == "" {
		return Result{}, errors.New("the command is empty")
	}
	timeout := cmp.Or(s.Timeout, 30*time.Second)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not end within %s", timeout))
	defer cancel()
	var stdout, stderr head
	cmd := exec.CommandContext(ctx, "sh", "-c", s.Text)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s.Dir, &stdout, &stderr, time.Second
	cmd.Env = append(os.Environ(), "WHET_DIR="+s.Workspace, "WHET_AGENT="+s.Agent)
	endChildrenToo(cmd)
	err := cmd.Run()
	if cmd.ProcessState != nil {
		err = context.Cause(ctx)
	}
	return Result{stdout.text(), stderr.text(), cmd.ProcessState.ExitCode()}, err
}

// head keeps the start of what is written to it.
type head []byte

const maxOutput = 64 << 10

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}

func (h *head) text() string { return strings.TrimSpace(strings.ToValidUTF8(string(*h), "\uFFFD")) }
