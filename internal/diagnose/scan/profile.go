package scan

import (
	"context"
	"slices"
	"strings"

	"whet/internal/detect"
	"whet/internal/store"
	"whet/internal/trace"
)

// Window is how many of an agent's latest turns show what is usual for it.
const Window = 400

// Profile returns what is usual for an agent, from its latest turns and its patterns.
func Profile(ctx context.Context, q store.Querier, agent, identity string, turns []detect.Sample) (p detect.Profile, err error) {
	p = detect.Learn(identity, turns)
	// A phrase stays known after it has become rare, or no trial could count it.
	p.Phrases, err = store.Column[string](ctx, q, "SELECT substr(cause, ?) FROM pattern WHERE agent = ? AND kind = ? AND cause LIKE ? ORDER BY 1",
		len(detect.PhraseCause)+1, agent, trace.KindFormulaic, detect.PhraseCause+"%")
	return p, err
}

// Samples returns an agent's latest turns, oldest first.
func Samples(ctx context.Context, q store.Querier, name string) ([]detect.Sample, error) {
	conversations, err := store.Conversations(ctx, q,
		store.ConversationFilter{Agent: name, Order: store.Latest, Limit: Window})
	var all []detect.Sample
	for i := 0; i < len(conversations) && len(all) < Window && err == nil; i++ {
		var turns []detect.Sample
		turns, err = store.All(ctx, q, func(t *detect.Sample) []any {
			t.Agent, t.ConversationID, t.Untimed = name, conversations[i].ID, conversations[i].Untimed
			return []any{&t.TurnID, store.Time(&t.At), &t.Meta, &t.CallID, &t.Model, &t.Tokens, &t.Calls, &t.ToolCalls, store.Text(&t.Query), store.Text(&t.Reply)}
		}, `SELECT t.id, t.started_at, t.meta, ifnull(c.id, ''), ifnull(c.model, ''),
				CAST(coalesce(c.input_tokens + ifnull(c.output_tokens, 0), c.output_tokens, nullif(t.meta, '') ->> 'tokens', 0) AS INTEGER),
				(SELECT count(*) FROM call WHERE turn_id = t.id), (SELECT count(*) FROM tool_call WHERE turn_id = t.id),
				(SELECT data FROM blobs WHERE hash = t.query), (SELECT data FROM blobs WHERE hash = c.reply)
			FROM turn t LEFT JOIN call c ON c.id = (SELECT id FROM call WHERE turn_id = t.id AND status = 'ok' ORDER BY started_at DESC, ord DESC LIMIT 1)
			WHERE t.conversation_id = ? AND subagent = '' ORDER BY t.started_at DESC, t.ord DESC LIMIT ?`, conversations[i].ID, Window-len(all))
		all = append(all, turns...)
	}
	for i := range all {
		all[i].Reply = strings.TrimSpace(all[i].Reply)
	}
	slices.Reverse(all)
	return all, err
}
