package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"whet/internal/config"
	"whet/internal/detect"
	"whet/internal/diagnose/scan"
	"whet/internal/store"
	"whet/internal/trace"
)

// outbox gathers records of what a store has not published yet.
type outbox struct {
	q        store.Querier
	cfg      *config.Config
	records  []Record
	marks    map[string]int64
	profiles profiles // nil unless this is a gateway's
}

// commit notes that the records have been published.
func (o *outbox) commit(ctx context.Context, tx *store.Tx) (err error) {
	for id, seq := range o.marks {
		err = errors.Join(err, tx.Run(ctx, `INSERT OR REPLACE INTO fleet_sent (conversation_id, seq) VALUES (?, ?)`,
			id, seq))
	}
	return err
}

// addConversation adds all that is new in a conversation.
func (o *outbox) addConversation(ctx context.Context, id string) error {
	type span struct{ sent, now int64 }
	found, err := store.All(ctx, o.q, func(s *span) []any { return []any{&s.sent, &s.now} },
		"SELECT ifnull((SELECT seq FROM fleet_sent WHERE conversation_id = id), 0), seq FROM conversation WHERE id = ?", id)
	if err != nil || len(found) == 0 || found[0].sent == found[0].now || o.marks[id] != 0 {
		return err
	}
	after, b := found[0].sent, &trace.Batch{}
	b.Conversations, err = store.Conversations(ctx, o.q, store.ConversationFilter{IDs: []string{id}})
	if err != nil || len(b.Conversations) == 0 {
		return err
	}
	c := b.Conversations[0]
	fresh, err := o.loadChanged(ctx, &c, after)
	if err != nil {
		return err
	}
	b.Events, err = store.Events(ctx, o.q, store.EventFilter{ConversationID: id, Changed: store.Span{After: after}})
	if err != nil {
		return err
	}
	if b.Pins, err = conversationPins(ctx, o.q, id); err != nil {
		return err
	}
	if b.Readings, err = store.Evaluations(ctx, o.q, id, "", time.Now()); err != nil {
		return err
	}
	steps, err := o.steps(ctx, &c, b.Events)
	if err != nil {
		return err
	}
	steps = slices.DeleteFunc(steps, func(s detect.Step) bool { return s.Type != detect.StepEvent && !fresh[s.ID] })
	b.Turns = c.Turns
	for _, t := range c.Turns {
		for _, call := range t.Calls {
			if fresh[call.ID] {
				b.Calls = append(b.Calls, call)
			}
			for _, tool := range call.ToolCalls {
				if fresh[tool.ID] {
					b.ToolCalls = append(b.ToolCalls, tool)
				}
			}
		}
	}
	o.marks[id] = found[0].now
	return o.add(ctx, Record{Agent: c.Agent, ConversationID: id, Rows: b, Steps: steps}, after)
}

// loadChanged gives c the turns that changed after a point in the sequence, and returns the ids of their calls and tool calls that did.
func (o *outbox) loadChanged(ctx context.Context, c *trace.Conversation, after int64) (fresh map[string]bool, err error) {
	c.Turns, err = store.Turns(ctx, o.q, store.TurnFilter{ConversationID: c.ID, Changed: store.Span{After: after}})
	if err != nil {
		return nil, err
	}
	ids, err := store.Column[string](ctx, o.q, `
		SELECT call.id FROM turn CROSS JOIN call ON turn_id = turn.id WHERE turn.conversation_id = ?1 AND turn.seq > ?2 AND call.seq > ?2
		UNION ALL
		SELECT t.id FROM turn CROSS JOIN tool_call t ON turn_id = turn.id WHERE turn.conversation_id = ?1 AND turn.seq > ?2 AND t.seq > ?2`, c.ID, after)
	if err != nil {
		return nil, err
	}
	fresh = make(map[string]bool, len(ids))
	for _, id := range ids {
		fresh[id] = true
	}
	return fresh, store.Fill(ctx, o.q, c.Turns)
}

// steps returns the steps of c's turns and of events. On a gateway it first notes on the calls what is usual for the agent.
func (o *outbox) steps(ctx context.Context, c *trace.Conversation, events []trace.Event) ([]detect.Step, error) {
	if o.profiles != nil && len(c.Turns) > 0 {
		profile, err := o.profiles.of(ctx, o.q, c.Agent)
		if err != nil {
			return nil, err
		}
		for _, t := range c.Turns {
			for i := range t.Calls {
				detect.FixUsual(&t.Calls[i], profile)
			}
		}
	}
	return detect.Steps(detect.Input{Conversation: c, Settings: o.cfg.Agent(c.Agent), Events: events}), nil
}

func conversationPins(ctx context.Context, q store.Querier, id string) ([]trace.Pin, error) {
	all, err := store.All(ctx, q, pinKey, "SELECT conversation_id, ord FROM pin WHERE conversation_id = ?", id)
	return wholePins(ctx, q, all, err)
}

// loosePins reads the pins in a stretch of the sequence that belong to no stored conversation.
func loosePins(ctx context.Context, q store.Querier, from, to int64) ([]trace.Pin, error) {
	all, err := store.All(ctx, q, pinKey, `SELECT conversation_id, ord FROM pin
		WHERE seq > ? AND seq <= ? AND conversation_id NOT IN (SELECT id FROM conversation)`, from, to)
	return wholePins(ctx, q, all, err)
}

func pinKey(p *trace.Pin) []any { return []any{&p.ConversationID, &p.Ord} }

// wholePins reads the pins whose keys were selected, unless that failed.
func wholePins(ctx context.Context, q store.Querier, all []trace.Pin, err error) ([]trace.Pin, error) {
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = store.Pin(ctx, q, all[i].ConversationID, all[i].Ord)
	}
	return all, err
}

// add gives a record the histories and the text that its rows need, less what went with the conversation's calls up to after.
func (o *outbox) add(ctx context.Context, r Record, after int64) error {
	b, sent := r.Rows, map[trace.Hash]bool{{}: true}
	if after > 0 && len(b.Calls) > 0 {
		last, err := store.Pick(ctx, o.q, store.Calls, `SELECT id FROM call
			WHERE turn_id IN (SELECT id FROM turn WHERE conversation_id = ? ORDER BY started_at DESC LIMIT ?)
				AND seq <= ?
			ORDER BY started_at DESC LIMIT 1`, r.ConversationID, len(b.Turns)+1, after)
		if err != nil {
			return err
		}
		for _, c := range last {
			sent[c.System], sent[c.Tools], sent[c.Params], sent[c.Input] = true, true, true, true
		}
	}
	for _, c := range b.Calls {
		for id := c.Input; !sent[id]; {
			nodes, err := store.All(ctx, o.q, func(n *trace.Node) []any { return []any{&n.ID, &n.Parent, &n.Blobs} }, "SELECT id, parent, blobs FROM nodes WHERE id = ?", id)
			if err != nil {
				return err
			}
			sent[id] = true
			for _, n := range nodes {
				b.Nodes, id = append(b.Nodes, n), n.Parent
			}
		}
	}
	var wanted trace.Hashes
	b.EachHash(func(h *trace.Hash) {
		if !sent[*h] {
			wanted = append(wanted, *h)
		}
	})
	var err error
	r.Messages, err = store.Messages(ctx, o.q, wanted)
	o.records = append(o.records, r)
	return err
}

// addSignals adds the signals in a stretch of the sequence, each after its conversation if wanted says so.
func (o *outbox) addSignals(ctx context.Context, from, to int64, wanted func(trace.Signal) bool) error {
	signals, err := store.Signals(ctx, o.q, store.SignalFilter{Changed: store.Span{After: from, Through: to}})
	for i := 0; i < len(signals) && err == nil; i++ {
		s := signals[i]
		s.PatternID = "" // the control node groups them
		if wanted(s) {
			err = o.addConversation(ctx, s.ConversationID)
		}
		o.records = append(o.records, Record{Agent: s.Agent, ConversationID: s.ConversationID, Rows: &trace.Batch{Signals: []trace.Signal{s}}})
	}
	return err
}

// addLooseEvents adds the events in a stretch of the sequence that belong to no stored conversation.
func (o *outbox) addLooseEvents(ctx context.Context, from, to int64) error {
	loose, err := store.Pick(ctx, o.q, store.Events, `SELECT id FROM event
		WHERE seq > ? AND seq <= ? AND conversation_id NOT IN (SELECT id FROM conversation)
		ORDER BY +agent, +conversation_id, +at, +ord`, from, to)
	if err != nil {
		return err
	}
	for events := range scan.ByConversation(loose) {
		c := trace.Conversation{ID: events[0].ConversationID, Agent: events[0].Agent}
		steps, err := o.steps(ctx, &c, events)
		if err != nil {
			return err
		}
		if err := o.add(ctx, Record{Agent: c.Agent, ConversationID: c.ID, Rows: &trace.Batch{Events: events}, Steps: steps}, 0); err != nil {
			return err
		}
	}
	return nil
}
