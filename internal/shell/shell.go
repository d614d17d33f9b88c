// Package shell runs the commands that an operator wrote or approved, under a time limit, and leaves no process behind.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// Script is a harvester or a gate: text for sh, and where it runs.
type Script struct {
	Text string
	// Workspace and Agent reach the script as WHET_DIR and WHET_AGENT.
	Workspace, Agent string
	Dir              string        // the current folder, if empty
	Timeout          time.Duration // 30 seconds, if 0
}

// maxOutput is how much is kept of what a script prints.
const maxOutput = 64 << 10

// Run runs a script to its end, and keeps the start of its output. An exit code is no error, but running out of time is.
func Run(ctx context.Context, s Script) (Exit, error) {
	if strings.TrimSpace(s.Text) == "" {
		return Exit{}, errors.New("the command is empty")
	}
	timeout := cmp.Or(s.Timeout, 30*time.Second)
	o, err := Job{Args: []string{"sh", "-c", s.Text}, Dir: s.Dir, Timeout: timeout, Keep: maxOutput, KeepStart: true,
		Env: append(os.Environ(), "WHET_DIR="+s.Workspace, "WHET_AGENT="+s.Agent)}.Run(ctx)
	if err == nil && o.TimedOut {
		err = fmt.Errorf("it did not end within %s", timeout)
	}
	if err != nil {
		o.Code = -1
	}
	o.Stdout, o.Stderr = tidy(o.Stdout), tidy(o.Stderr)
	return o, err
}

// Check has sh read a script without running it, and returns its complaint.
func Check(ctx context.Context, text string) error {
	r, err := Job{Args: []string{"sh", "-n"}, Stdin: text, Keep: maxOutput, KeepStart: true, Timeout: 10 * time.Second}.Run(ctx)
	if err != nil || r.Code == 0 { // a machine without sh says so when the script is run
		return nil
	}
	return errors.New(tidy(r.Stderr))
}

func tidy(output string) string { return strings.TrimSpace(strings.ToValidUTF8(output, "\uFFFD")) }
