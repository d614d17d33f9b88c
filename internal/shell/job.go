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
	// Keep is how many bytes to keep of each output, from its end unless KeepStart is set. The default is 4 MB.
	Keep      int
	KeepStart bool
}

// Exit is how a job ended.
type Exit struct {
	Stdout, Stderr string
	Cut            bool // Stdout is not whole
	// Code is -1 if a signal ended it.
	Code     int
	TimedOut bool
	Started  time.Time
	Took     time.Duration
}

// Failure says why a job did not succeed, or returns "".
func (e Exit) Failure() string {
	switch {
	case e.TimedOut:
		return "ran past its time limit"
	case e.Code != 0:
		return strings.TrimSuffix(fmt.Sprintf("exit %d: %s", e.Code, trace.ClipStart(trace.OneLine(e.Stderr), 300)),
			": ")
	}
	return ""
}

// grace is how long a job has to clean up, as a VM launcher must, before it is killed.
const grace = 5 * time.Second

// Run runs a job. An error means that it could not start, or that ctx ended.
func (job Job) Run(ctx context.Context) (Exit, error) {
	limited := ctx
	if job.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, job.Timeout)
		defer cancel()
	}
	keep := cmp.Or(job.Keep, 4<<20)
	stdout, stderr := &excerpt{keep: keep, start: job.KeepStart}, &excerpt{keep: keep, start: job.KeepStart}
	cmd := exec.CommandContext(limited, job.Args[0], job.Args[1:]...)
	cmd.Dir, cmd.Env = job.Dir, job.Env
	cmd.Stdin = strings.NewReader(job.Stdin)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.WaitDelay = grace
	killAll := isolate(cmd)
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return Exit{Started: started}, cmp.Or(ctx.Err(), err)
	}
	_ = cmd.Wait() // its state says how it ended
	killAll()
	return Exit{
		Stdout: stdout.String(), Stderr: stderr.String(), Cut: stdout.total > keep,
		Code: cmd.ProcessState.ExitCode(), TimedOut: errors.Is(limited.Err(), context.DeadlineExceeded),
		Started: started, Took: time.Since(started),
	}, ctx.Err()
}

// excerpt keeps the end, or the start, of what is written to it.
type excerpt struct {
	keep, total int
	start       bool
	data        []byte
}

func (e *excerpt) Write(p []byte) (int, error) {
	e.total += len(p)
	if e.start {
		e.data = append(e.data, p[:min(len(p), e.keep-len(e.data))]...)
		return len(p), nil
	}
	e.data = append(e.data, p...)
	if len(e.data) > 2*e.keep {
		e.data = append(e.data[:0], e.data[len(e.data)-e.keep:]...)
	}
	return len(p), nil
}

func (e *excerpt) String() string { return string(e.data[max(0, len(e.data)-e.keep):]) }

// Text decodes output that some Windows programs write in UTF-16.
func Text(output string) string {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), output)
	if err != nil {
		return output
	}
	return text
}
