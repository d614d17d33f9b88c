// Package process runs an agent's command, and notes what it prints.
package process

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"whet/internal/trace"
)

// Command is what to run.
type Command struct {
	Args           []string
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Note takes an event that has its Kind, Text and Meta. It is called from several goroutines.
	Note func(trace.Event)
}

// The exit codes that shells give to a command that has none of its own.
const (
	notRunnable = 126
	notFound    = 127
	signalled   = 128 // plus the signal's number
)

// pipeGrace is how long a child's own children may keep its output open after it has ended.
const pipeGrace = 2 * time.Second

// Run runs the command to its end, and returns its exit code as a shell would. err says why it did not start.
func (c Command) Run() (code int, err error) {
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	stdout := &watcher{to: c.Stdout, note: c.Note}
	stderr := &watcher{to: c.Stderr, note: c.Note, stderr: true}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, stdout, stderr
	cmd.Env = c.Env
	cmd.WaitDelay = pipeGrace

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, forwarded...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a reader that leaves must end the command, and not its record
	c.Note(trace.Event{Kind: "run_start", Text: strings.Join(c.Args, " ")})
	if err = cmd.Start(); err != nil {
		code = notRunnable
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			code = notFound
		}
		err = fmt.Errorf("cannot start %s: %w; check its path and its mode", c.Args[0], cmp.Or(errors.Unwrap(err), err))
		c.Note(trace.Event{Kind: "stderr", Text: err.Error()})
	}
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		for s := range signals {
			if cmd.Process != nil && !sentByTerminal(s) {
				_ = cmd.Process.Signal(s) // it may have ended
			}
		}
	})
	meta := trace.Meta("")
	if err == nil {
		_ = cmd.Wait() // the state says how it ended
		code = cmd.ProcessState.ExitCode()
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			code = signalled + int(status.Signal())
			meta = meta.With("signal", status.Signal().String())
		}
	}
	signal.Stop(signals)
	close(signals)
	forwarding.Wait()
	stdout.endLine()
	stderr.endLine()
	c.Note(exitEvent(code, meta))
	return code, err
}
