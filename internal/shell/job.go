package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"whet/internal/trace"
)

// Job is a command to run. Logged text goes in Stdin or Env, never in Args.
type Job struct {
	Args    []string
	Dir     string
	Env     []string // nil for this process's
	Stdin   string
	Timeout time.Duration // 0 for none
	// Keep is how many bytes to keep from the end of each output. The default is 4 MB.
	Keep int
}

// Outcome is how a job ended.
type Outcome struct {
	Stdout, Stderr string
	Cut            bool // Stdout lacks its beginning
	// Code is -1 if a signal ended it.
	Code     int
	TimedOut bool
	Started  time.Time
	Took     time.Duration
}

// Failure says why a job did not succeed, or returns "".
func (o Outcome) Failure() string {
	switch {
	case o.TimedOut:
		return "ran past its time limit"
	case o.Code != 0:
		return strings.TrimSuffix(fmt.Sprintf("exit %d: %s", o.Code, trace.ClipStart(trace.OneLine(o.Stderr), 300)), ": ")
	}
	return ""
}

// grace is how long a job has to clean up, as a VM launcher must, before it is killed.
const grace = 5 * time.Second

// Run runs a job. An error means that it could not start, or that ctx ended.
func (job Job) Run(ctx context.Context) (Outcome, error) {
	limited := ctx
	if job.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, job.Timeout)
		defer cancel()
	}
	keep := cmp.Or(job.Keep, 4<<20)
	stdout, stderr := &tail{keep: keep}, &tail{keep: keep}
	cmd := exec.CommandContext(limited, job.Args[0], job.Args[1:]...)
	cmd.Dir, cmd.Env = job.Dir, job.Env
	cmd.Stdin = strings.NewReader(job.Stdin)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.WaitDelay = grace
	killAll := isolate(cmd)
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return Outcome{Started: started}, cmp.Or(ctx.Err(), err)
	}
	_ = cmd.Wait() // its state says how it ended
	killAll()
	return Outcome{
		Stdout: stdout.String(), Stderr: stderr.String(), Cut: stdout.total > keep,
		Code: cmd.ProcessState.ExitCode(), TimedOut: errors.Is(limited.Err(), context.DeadlineExceeded),
		Started: started, Took: time.Since(started),
	}, ctx.Err()
}

// tail keeps the end of what is written to it.
type tail struct {
	keep, total int
	data        []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	t.total += len(p)
	if len(t.data) > 2*t.keep {
		t.data = append(t.data[:0], t.data[len(t.data)-t.keep:]...)
	}
	return len(p), nil
}

func (t *tail) String() string { return string(t.data[max(0, len(t.data)-t.keep):]) }

// Text decodes output that some Windows programs write in UTF-16.
func Text(output string) string {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), output)
	if err != nil {
		return output
	}
	return text
}
