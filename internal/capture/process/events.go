package process

import (
	"io"
	"strconv"

	"whet/internal/shell"
	"whet/internal/trace"
)

// Events returns the events that Command would have noted of a job that has ended. Only the first and the last have a time of their own.
func Events(name string, o shell.Exit) []trace.Event {
	events := []trace.Event{{Kind: "run_start", Text: name, At: o.Started}}
	for i, output := range []string{o.Stdout, o.Stderr} {
		w := &watcher{to: io.Discard, stderr: i == 1, note: func(e trace.Event) {
			e.At = o.Started
			events = append(events, e)
		}}
		_, _ = io.WriteString(w, output+"\n") // Discard takes everything
	}
	exit := exitEvent(o.Code, "")
	exit.At = o.Started.Add(o.Took)
	if o.TimedOut {
		exit.Text = o.Failure()
	}
	return append(events, exit)
}

func exitEvent(code int, meta trace.Meta) trace.Event {
	text := strconv.Itoa(code)
	return trace.Event{Kind: "exit", Text: "exit code " + text, Meta: meta.WithRaw("code", text)}
}
