package process

import (
	"io"
	"strconv"

	"whet/internal/shell"
	"whet/internal/trace"
)

// Events returns the events that Command would have noted of a job that has ended. Only the first and the last have a time of their own.
func Events(name string, o shell.Outcome) []trace.Event {
	events := []trace.Event{{Kind: "run_start", Text: name, At: o.Started}}
	for i, output := range []string{o.Stdout, o.Stderr} {
		w := &watcher{to: io.Discard, errors: i == 1, note: func(e trace.Event) {
			e.At = o.Started
			events = append(events, e)
		}}
		_, _ = io.WriteString(w, output+"\n") // Discard takes everything
	}
	code := strconv.Itoa(o.Code)
	exit := trace.Event{Kind: "exit", Text: "exit code " + code, At: o.Started.Add(o.Took), Meta: trace.Meta("").WithRaw("code", code)}
	if o.TimedOut {
		exit.Text = o.Failure()
	}
	return append(events, exit)
}
