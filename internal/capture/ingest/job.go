package ingest

import (
	"whet/internal/capture/assemble"
	"whet/internal/capture/process"
	"whet/internal/shell"
	"whet/internal/trace"
)

// JobRows returns the rows of a command that has ended: its events, and the turns that c holds.
// Of a turn, it takes the Messages, and for each reply among them the next of its Calls.
func (in Intake) JobRows(c trace.Conversation, exit shell.Exit) *trace.Batch {
	rows, turns := in.Rows(), c.Turns
	c.StartedAt, c.Turns = exit.Started, nil
	transcript := rows.Open(c, "")
	for i, e := range process.Events(c.Source, exit) {
		rows.Event(process.Placed(e, c, i))
	}
	for _, t := range turns {
		entry := assemble.Entry{Meta: t.Meta}
		for _, m := range t.Messages {
			if m.Role == trace.RoleAssistant {
				transcript.Reply(m, t.Calls[0])
				t.Calls = t.Calls[1:]
			} else {
				transcript.Input(m, entry)
				entry = assemble.Entry{}
			}
		}
	}
	return rows.Take()
}
