// Package process runs an agent's command, and notes what it prints.
package process

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"whet/internal/capture/logs"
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

// The exit codes that shells give to a command that did not start.
const (
	notRunnable = 126
	notFound    = 127
)

// pipeGrace is how long a child's own children may keep its output open after it has ended.
const pipeGrace = 2 * time.Second

// Run runs the command to its end, and returns its exit code as a shell would. err says why it did not start.
func (c Command) Run() (code int, err error) {
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	stdout, stderr := &watcher{to: c.Stdout, note: c.Note}, &watcher{to: c.Stderr, note: c.Note, errors: true}
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = c.Env, c.Stdin, stdout, stderr, pipeGrace

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, forwarded...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a reader that leaves must end the command, and not its record
	c.Note(trace.Event{Kind: "run_start", Text: strings.Join(c.Args, " ")})
	if err = cmd.Start(); err != nil {
		if code = notRunnable; errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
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
			code, meta = 128+int(status.Signal()), meta.With("signal", status.Signal().String())
		}
	}
	signal.Stop(signals)
	close(signals)
	forwarding.Wait()
	stdout.endLine()
	stderr.endLine()
	c.Note(trace.Event{Kind: "exit", Text: fmt.Sprint("exit code ", code), Meta: meta.WithRaw("code", strconv.Itoa(code))})
	return code, err
}

// maxLine is how much of one line is looked at.
const maxLine = 16 << 10

// watcher passes output on at once, and reads its lines.
type watcher struct {
	to     io.Writer
	note   func(trace.Event)
	errors bool
	line   []byte
}

func (w *watcher) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	for piece := range bytes.Lines(p) {
		w.line = append(w.line, piece[:min(len(piece), maxLine-len(w.line))]...)
		if piece[len(piece)-1] == '\n' {
			w.endLine()
		}
	}
	return n, err
}

var (
	errorLine = regexp.MustCompile(`(?i)\b(error|fatal|panic|critical|exception|failed|failure|segmentation fault|denied|refused|not found|no such file|cannot|timed out)\b|[a-z](Error|Exception)\b`)
	// A stack's own lines are indented, and a summary may count no errors.
	harmlessLine = regexp.MustCompile(`(?i)^\s|\b(0|no) (errors?|failed|failures?)\b|^\W*(\S+\s+){0,2}\W*(debug|info|warn(ing)?)\b`)
)

func (w *watcher) endLine() {
	line := strings.TrimRight(string(w.line), "\r\n")
	w.line = w.line[:0]
	if e, ok := logs.ParseEvent(line); ok {
		w.note(e)
	} else if w.errors {
		if line = logs.Uncoloured(line); errorLine.MatchString(line) && !harmlessLine.MatchString(line) {
			w.note(trace.Event{Kind: "stderr", Text: line})
		}
	}
}
