package otlp

import (
	"cmp"
	"time"

	"whet/internal/capture/assemble"
	"whet/internal/trace"
)

// AddEvents adds log records to rows. parse reads a body that is a structured line.
func (in Intake) AddEvents(rows *assemble.Assembler, records []Record, parse func(string) (trace.Event, bool)) {
	for _, r := range records {
		e := r.Event
		e.Agent = in.Agent(cmp.Or(e.Agent, r.Service))
		e.ID = trace.HashID("event", e.Agent, e.ID)
		e.At = cmp.Or(e.At, time.Now())
		if line, ok := parse(e.Text); ok {
			e.Kind, e.Text = line.Kind, line.Text
		}
		if key := in.Redactor.Name(r.Conversation); key != "" {
			e.ConversationID = trace.ConversationID(e.Agent, key)
			rows.Touch(trace.Conversation{ID: e.ConversationID, Agent: e.Agent, Key: key, Source: in.Source, StartedAt: e.At})
		}
		rows.Event(e)
	}
}
