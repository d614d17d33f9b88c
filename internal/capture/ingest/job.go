package ingest

import (
	"context"

	"whet/internal/capture/assemble"
	"whet/internal/capture/process"
	"whet/internal/shell"
	"whet/internal/store"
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

// EndTask stores how a run of a task ended, and returns it with what its calls took. Those must be stored already.
func (in Intake) EndTask(ctx context.Context, c trace.Conversation, exit shell.Exit) (trace.Run, error) {
	r, err := store.One(ctx, in.Store, func(r *trace.Run) []any { return []any{&r.Tokens, &r.CostUSD} }, `
		SELECT sum(input_tokens + output_tokens), iif(total(cost_usd IS NULL AND status = 'ok') = 0, sum(cost_usd), NULL)
		FROM turn t CROSS JOIN call ON turn_id = t.id WHERE t.conversation_id = ?`, c.ID)
	if err != nil {
		return r, err
	}
	r.Task, r.ConversationID, r.Took = c.Task, c.ID, exit.Took
	r.Outcome, r.Error = process.OutcomeOf(exit)
	r.Error = trace.Printable(in.Redactor().String(r.Error))
	if r.Outcome != nil { // the conversation's is on the scale of the agent's others, which may be ratings
		if c.Outcome, err = store.Value[*float64](ctx, in.Store, `SELECT ifnull((SELECT lowest + ?2 * (highest - lowest)
			FROM outcome_scale WHERE agent = ?1 AND highest > 1), ?2)`, c.Agent, *r.Outcome); err != nil {
			return r, err
		}
	}
	_, err = in.Store.Write(ctx, in.JobRows(c, exit))
	return r, err
}
