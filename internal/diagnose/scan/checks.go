package scan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"whet/internal/change"
	"whet/internal/detect/backtest"
	"whet/internal/detect/check"
	"whet/internal/store"
	"whet/internal/trace"
)

// Checks tries each applied expression on the turns that it has not seen, and retracts what checks found that are gone.
// It does so in either mode and either arm of a trial, since not every call passes through something that blocks.
func (sc Scanner) Checks(ctx context.Context, progress func(string)) error {
	agents, err := store.Column[string](ctx, sc.Store,
		`SELECT agent FROM change WHERE kind = 'check' AND status = 'applied'
		UNION SELECT agent FROM check_watch`)
	for _, agent := range agents {
		err = errors.Join(err, sc.watch(ctx, agent, progress))
	}
	return err
}

// watched is what one or more checks look for. They may differ in their audience.
type watched struct {
	check.Applied
	cause     string
	audiences []trace.Audience
}

func (w watched) includes(to trace.Recipient) bool {
	return slices.ContainsFunc(w.audiences, func(a trace.Audience) bool { return a.Includes(to) })
}

// terms is what else its signals depend on. When that changes, they are found again.
func (w watched) terms() string {
	terms := w.Message
	for _, a := range w.audiences {
		terms += "\n" + string(a)
	}
	return trace.HashID(terms)
}

func (sc Scanner) watch(ctx context.Context, agent string, progress func(string)) error {
	version, err := change.Current(ctx, sc.Store, agent)
	if err != nil {
		return err
	}
	applied, broken := check.InVersion(version)
	var all []watched
	for _, a := range applied {
		i := slices.IndexFunc(all, func(w watched) bool { return w.cause == a.Cause() })
		if i < 0 {
			i, all = len(all), append(all, watched{Applied: a, cause: a.Cause()})
		}
		all[i].audiences = append(all[i].audiences, a.Entry.Audience)
	}
	if err := sc.enlist(ctx, agent, all); err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(w watched) bool { return w.Program == nil })
	if len(all) == 0 {
		return broken
	}
	read := 0
	return errors.Join(broken, sc.Store.Follow(ctx, checksCursor(agent), "conversation", pageSize,
		func(from, to int64) (func(*store.Tx) error, error) {
			page, err := store.Pick(ctx, sc.Store, store.Conversations,
				"SELECT id FROM conversation WHERE seq > ? AND seq <= ? AND +agent = ?", from, to, agent)
			found := breaches{agent: agent, checks: all}
			for i := 0; i < len(page) && err == nil; i++ {
				err = found.read(ctx, sc.Store, page[i])
				if read++; read%pageSize == 0 {
					progress("checked " + trace.Count(read, "conversation"))
					sc.pace(ctx)
				}
			}
			return func(tx *store.Tx) error { return found.commit(ctx, tx) }, err
		}))
}

func checksCursor(agent string) string { return "checks " + agent }

// enlist brings the record of what is watched in line with the version. A new check takes the cursor back to the start,
// and the marks in the table checked spare the others that reading.
func (sc Scanner) enlist(ctx context.Context, agent string, all []watched) error {
	known, err := store.Column[string](ctx, sc.Store, "SELECT cause || ' ' || terms FROM check_watch WHERE agent = ?",
		agent)
	var wanted []string
	for _, w := range all {
		wanted = append(wanted, w.cause+" "+w.terms())
	}
	slices.Sort(known)
	if err != nil || slices.Equal(known, slices.Sorted(slices.Values(wanted))) {
		return err
	}
	return sc.Store.Update(ctx, func(tx *store.Tx) error {
		var errs []error
		for _, old := range known {
			cause, _, _ := strings.Cut(old, " ")
			if !slices.Contains(wanted, old) {
				i := slices.IndexFunc(all, func(w watched) bool { return w.cause == cause })
				errs = append(errs, retire(ctx, tx, agent, cause, i >= 0, i >= 0 && all[i].Ask != ""))
			}
		}
		for i, w := range all {
			if !slices.Contains(known, wanted[i]) {
				errs = append(errs, tx.DeleteCursor(ctx, checksCursor(agent)), tx.Run(ctx,
					"INSERT INTO check_watch (agent, cause, terms) VALUES (?, ?, ?)", agent, w.cause, w.terms()))
			}
		}
		return errors.Join(errs...)
	})
}

// retire forgets what a check has read, and unless it stays under new terms, what it found. A call that was blocked
// stays a signal, since that did happen, and a model's answers are not paid for twice because of a new message.
func retire(ctx context.Context, tx *store.Tx, agent, cause string, stays, asks bool) error {
	errs := []error{tx.Run(ctx, "DELETE FROM check_watch WHERE agent = ? AND cause = ?", agent, cause)}
	if !stays {
		errs = append(errs, tx.Run(ctx, `DELETE FROM signal WHERE conversation_id IN
			(SELECT conversation_id FROM checked WHERE agent = ?1 AND cause = ?2) AND `+foundBy, agent, cause))
	}
	switch {
	case !stays:
		errs = append(errs, tx.Run(ctx, "DELETE FROM checked WHERE agent = ? AND cause = ?", agent, cause),
			tx.Run(ctx, "DELETE FROM check_error WHERE agent = ? AND cause = ?", agent, cause))
	case !asks:
		errs = append(errs, tx.Run(ctx, "UPDATE checked SET seq = 0 WHERE agent = ? AND cause = ?", agent, cause))
	}
	return errors.Join(errs...)
}

// foundBy is true of a signal that the check with the cause ?2 found by watching.
const foundBy = `kind = 'breach' AND source IN ('check', 'question')
	AND (SELECT whet_text(data) ->> 'cause' FROM blobs WHERE hash = detail) = ?2`

// breaches is the result of trying an agent's checks on some conversations.
type breaches struct {
	agent   string
	checks  []watched
	looks   []*look
	signals []trace.Signal
}

// look is what one check made of one conversation, from the turn at index first on.
type look struct {
	watched
	conversationID string
	first          int
	turns          []string
	seq            int64
	again          bool
	errors         map[string]int // by turn
	lastError      string
}

func (b *breaches) read(ctx context.Context, q store.Querier, c trace.Conversation) error {
	type mark struct {
		cause string
		seq   int64
	}
	marks, err := store.All(ctx, q, func(m *mark) []any { return []any{&m.cause, &m.seq} },
		"SELECT cause, seq FROM checked WHERE conversation_id = ?", c.ID)
	if err != nil {
		return err
	}
	if c.Turns, err = store.Turns(ctx, q, store.TurnFilter{ConversationID: c.ID}); err != nil {
		return err
	}
	var (
		looks    []*look
		programs []*check.Program
		from     = len(c.Turns)
	)
	for _, w := range b.checks {
		l := &look{watched: w, conversationID: c.ID, errors: map[string]int{}}
		if i := slices.IndexFunc(marks, func(m mark) bool { return m.cause == w.cause }); i >= 0 {
			l.seq, l.again = marks[i].seq, true
		}
		if l.first = slices.IndexFunc(c.Turns, func(t trace.Turn) bool { return t.Seq > l.seq }); l.first < 0 {
			continue
		}
		for _, t := range c.Turns[l.first:] {
			l.turns, l.seq = append(l.turns, t.ID), max(l.seq, t.Seq)
		}
		if from = min(from, l.first); w.Program.Reads("history") {
			from = 0
		}
		looks, programs = append(looks, l), append(programs, w.Program)
	}
	if len(looks) == 0 {
		return nil
	}
	if err := store.FillActs(ctx, q, c.Turns[from:], backtest.Needs(programs...)); err != nil {
		return err
	}
	b.looks = append(b.looks, looks...)
	b.try(&c, looks)
	return nil
}

func (b *breaches) try(c *trace.Conversation, looks []*look) {
	turn := 0
	for act := range check.Acts(c) {
		for &c.Turns[turn] != act.Turn {
			turn++
		}
		for _, l := range looks {
			if turn < l.first || !l.includes(act.To) {
				continue
			}
			if breached, err := l.Program.Breached(&act.Input); err != nil {
				l.errors[act.Turn.ID]++
				l.lastError = trace.Clip(err.Error(), 200)
			} else if breached {
				place := act.Place(c)
				if l.Mode == check.Block && act.ToolCall.Blocked {
					place.Source = trace.SourceBlock // the hook's refusals are known only from the transcript
				}
				b.signals = append(b.signals, l.Breach(place, act.Evidence()))
			}
		}
	}
}

func (b *breaches) commit(ctx context.Context, tx *store.Tx) error {
	var errs []error
	standing := map[string][]trace.Signal{}
	for _, s := range b.signals {
		standing[s.ConversationID] = append(standing[s.ConversationID], s)
	}
	for _, l := range b.looks {
		if l.again {
			args := []any{l.conversationID, l.cause, store.List(l.turns)}
			const within = "conversation_id = ?1 AND turn_id IN (SELECT value FROM json_each(?3)) AND "
			errs = append(errs, tx.Run(ctx, "DELETE FROM check_error WHERE "+within+"cause = ?2", args...),
				tx.Run(ctx, "DELETE FROM signal WHERE "+within+
					"id NOT IN (SELECT value FROM json_each(?4)) AND "+foundBy,
					append(args, ids(standing[l.conversationID]))...))
		}
		for turnID, count := range l.errors {
			errs = append(errs, MarkUnsure(ctx, tx, l.conversationID, l.cause, turnID, count, l.lastError))
		}
		errs = append(errs, MarkChecked(ctx, tx, l.conversationID, l.cause, l.seq))
	}
	return errors.Join(append(errs, put(ctx, tx, b.signals))...)
}

// MarkChecked records that a check has read a conversation's turns up to seq.
func MarkChecked(ctx context.Context, tx *store.Tx, conversationID, cause string, seq int64) error {
	return tx.Run(ctx, `INSERT OR REPLACE INTO checked (conversation_id, cause, agent, seq)
		SELECT id, ?2, agent, ?3 FROM conversation WHERE id = ?1`, conversationID, cause, seq)
}

// MarkUnsure records that a check could not judge a turn, or with "" a conversation.
func MarkUnsure(ctx context.Context, tx *store.Tx, conversationID, cause, turnID string, count int, why string) error {
	return tx.Run(ctx, `INSERT OR REPLACE INTO check_error (conversation_id, cause, turn_id, agent, count, error)
		SELECT id, ?2, ?3, agent, ?4, ?5 FROM conversation WHERE id = ?1`, conversationID, cause, turnID, count, why)
}
