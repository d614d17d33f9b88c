package scan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"whet/internal/detect/backtest"
	"whet/internal/detect/check"
	"whet/internal/store"
	"whet/internal/trace"
)

// breaches is the result of trying an agent's checks on some conversations.
type breaches struct {
	agent   string
	checks  []watched
	looks   []*look
	signals []trace.Signal
}

// look is what some checks made of one conversation, from the turn at index first on. The checks that have read equally
// far share one, which is most often all of them.
type look struct {
	checks       []*watched
	conversation *trace.Conversation
	// mark is how far they had read, if again, and seq how far they have now.
	mark, seq int64
	again     bool
	first     int
	turns     []string
	errors    map[[2]string]doubt // by cause and turn
}

type doubt struct {
	count int
	why   string
}

// read tries the checks on a page of conversations, with a few queries for the whole page.
func (b *breaches) read(ctx context.Context, q store.Querier, page []trace.Conversation) error {
	var ids []string
	for _, c := range page {
		ids = append(ids, c.ID)
	}
	type mark struct {
		key [2]string
		seq int64
	}
	stored, err := store.All(ctx, q, func(m *mark) []any { return []any{&m.key[0], &m.key[1], &m.seq} },
		"SELECT conversation_id, cause, seq FROM json_each(?) CROSS JOIN checked ON conversation_id = value",
		store.List(ids))
	turns, turnsErr := store.Turns(ctx, q, store.TurnFilter{ConversationIDs: ids})
	if err := errors.Join(err, turnsErr); err != nil {
		return err
	}
	marks, turnsOf := map[[2]string]int64{}, map[string][]trace.Turn{}
	for _, m := range stored {
		marks[m.key] = m.seq
	}
	for _, t := range turns {
		turnsOf[t.ConversationID] = append(turnsOf[t.ConversationID], t)
	}
	var (
		programs []*check.Program
		unread   []trace.Turn
		looks    = make([][]*look, len(page))
		from     = make([]int, len(page))
	)
	for _, w := range b.checks {
		programs = append(programs, w.Program)
	}
	for i := range page {
		page[i].Turns = turnsOf[page[i].ID]
		looks[i], from[i] = b.plan(&page[i], marks)
		unread = append(unread, page[i].Turns[from[i]:]...)
	}
	if err := store.FillActs(ctx, q, unread, backtest.Needs(programs...)); err != nil {
		return err
	}
	for i := range page {
		unread = unread[copy(page[i].Turns[from[i]:], unread):]
		b.looks = append(b.looks, looks[i]...)
		b.try(&page[i], looks[i])
		page[i].Turns = nil // the looks outlive the text
	}
	return nil
}

// plan returns the looks that a conversation is due, and the first turn whose text they need.
func (b *breaches) plan(c *trace.Conversation, marks map[[2]string]int64) (looks []*look, from int) {
	from = len(c.Turns)
	for i := range b.checks {
		w := &b.checks[i]
		mark, again := marks[[2]string{c.ID, w.cause}]
		first := slices.IndexFunc(c.Turns, func(t trace.Turn) bool { return t.Seq > mark })
		if first < 0 {
			continue
		}
		if from = min(from, first); w.Program.Reads("history") {
			from = 0
		}
		j := slices.IndexFunc(looks, func(l *look) bool { return l.mark == mark && l.again == again })
		if j < 0 {
			l := &look{conversation: c, mark: mark, again: again, first: first, errors: map[[2]string]doubt{}}
			for _, t := range c.Turns[first:] {
				l.turns, l.seq = append(l.turns, t.ID), max(l.seq, t.Seq)
			}
			j, looks = len(looks), append(looks, l)
		}
		looks[j].checks = append(looks[j].checks, w)
	}
	return looks, from
}

func (b *breaches) try(c *trace.Conversation, looks []*look) {
	turn := 0
	for act := range check.Acts(c) {
		for &c.Turns[turn] != act.Turn {
			turn++
		}
		for _, l := range looks {
			if turn >= l.first {
				b.signals = append(b.signals, l.judge(act)...)
			}
		}
	}
}

func (l *look) judge(act *check.Act) (found []trace.Signal) {
	for _, w := range l.checks {
		if !w.includes(act.To) {
			continue
		}
		if breached, err := w.Program.Breached(&act.Input); err != nil {
			key := [2]string{w.cause, act.Turn.ID}
			l.errors[key] = doubt{l.errors[key].count + 1, trace.Clip(err.Error(), 200)}
		} else if breached {
			place := act.Place(l.conversation)
			// The hook's refusals are known only from the transcript, where the message says whose they were.
			if t := act.ToolCall; w.Mode == check.Block && t.Blocked && strings.Contains(t.Result, w.Message) {
				place.Source = trace.SourceBlock
			}
			found = append(found, w.Breach(place, act.Evidence()))
		}
	}
	return found
}

func (b *breaches) commit(ctx context.Context, tx *store.Tx) error {
	var errs []error
	standing := map[string][]trace.Signal{}
	for _, s := range b.signals {
		standing[s.ConversationID] = append(standing[s.ConversationID], s)
	}
	for _, l := range b.looks {
		id := l.conversation.ID
		var causes []string
		for _, w := range l.checks {
			causes = append(causes, w.cause)
		}
		if l.again {
			args := []any{id, store.List(causes), store.List(l.turns)}
			const within = "conversation_id = ?1 AND turn_id IN (SELECT value FROM json_each(?3)) AND "
			errs = append(errs,
				tx.Run(ctx, "DELETE FROM check_error WHERE "+within+"cause IN (SELECT value FROM json_each(?2))",
					args...),
				tx.Run(ctx, "DELETE FROM signal WHERE "+within+
					"id NOT IN (SELECT value FROM json_each(?4)) AND "+foundBy, append(args, ids(standing[id]))...))
		}
		for key, d := range l.errors {
			errs = append(errs, MarkUnsure(ctx, tx, id, key[0], key[1], d.count, d.why))
		}
		errs = append(errs, MarkChecked(ctx, tx, id, l.seq, causes...))
	}
	return errors.Join(append(errs, put(ctx, tx, b.signals))...)
}

// MarkChecked records that some checks have read a conversation's turns up to seq.
func MarkChecked(ctx context.Context, tx *store.Tx, conversationID string, seq int64, causes ...string) error {
	return tx.Run(ctx, `INSERT OR REPLACE INTO checked (conversation_id, cause, agent, seq)
		SELECT c.id, value, agent, ?3 FROM conversation c CROSS JOIN json_each(?2) WHERE c.id = ?1`,
		conversationID, store.List(causes), seq)
}

// MarkUnsure records that a check could not judge a turn, or with "" a conversation.
func MarkUnsure(ctx context.Context, tx *store.Tx, conversationID, cause, turnID string, count int, why string) error {
	return tx.Run(ctx, `INSERT OR REPLACE INTO check_error (conversation_id, cause, turn_id, agent, count, error)
		SELECT id, ?2, ?3, agent, ?4, ?5 FROM conversation WHERE id = ?1`, conversationID, cause, turnID, count, why)
}
