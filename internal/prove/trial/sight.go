package trial

import (
	"context"
	"slices"
	"time"

	"whet/internal/prove/measure"
	"whet/internal/store"
	"whet/internal/trace"
)

// sight is one look of a trial at the store: it finds what has read a conversation, and asks the measures.
type sight struct {
	*Trial
	q       store.Querier
	now     time.Time
	horizon time.Duration
	text    sought
	// The detectors have read up to these points in the sequence.
	scannedConversations, scannedEvents int64
}

func (k Keeper) sight(ctx context.Context, q store.Querier, t *Trial, now time.Time) (s sight, err error) {
	s = sight{Trial: t, q: q, now: now, horizon: time.Duration(k.Config.Agent(t.Agent).TrialHorizon)}
	text, err := store.Value[string](ctx, q, "SELECT ifnull(max(text), '') FROM change WHERE id = ?", t.ChangeID)
	if err != nil {
		return s, err
	}
	s.text = seek(text)
	s.scannedConversations, s.scannedEvents, err = k.Detectors.Scanned(ctx, q)
	return s, err
}

// place is a conversation, or one of its turns.
type place struct {
	conversationID, turnID string
	at                     time.Time
	// elsewhere says that a fleet's worker has it, so this store may not.
	elsewhere bool
}

// readings returns those that cover a place: every turn of it that began within the horizon, as it now stands.
// A conversation that never ends could otherwise never be counted.
func (s sight) readings(ctx context.Context, p place) ([]trace.Reading, error) {
	type coverage struct{ turns, events, unscanned, unread bool }
	c, err := store.One(ctx, s.q, func(c *coverage) []any { return []any{&c.turns, &c.events, &c.unscanned, &c.unread} }, `
		SELECT count(*) > 0, EXISTS (SELECT 1 FROM event WHERE conversation_id = ?1),
			ifnull(max(seq), 0) > ifnull((SELECT seq FROM scanned WHERE conversation_id = ?1), 0)
				OR EXISTS (SELECT 1 FROM event INDEXED BY event_conversation
					WHERE conversation_id = ?1 AND at <= ?3 AND seq > ?4),
			total(NOT EXISTS (SELECT 1 FROM reading r
				WHERE r.conversation_id = ?1 AND reader = 'model' AND turn_id = t.id AND r.seq >= t.seq)) > 0
		FROM (SELECT id, seq FROM turn WHERE id = ?2
			UNION ALL SELECT id, seq FROM turn WHERE ?2 = '' AND conversation_id = ?1
				AND started_at <= max(?3, (SELECT min(started_at) FROM turn WHERE conversation_id = ?1))) t`,
		p.conversationID, p.turnID, p.at.Add(s.horizon).UnixMilli(), s.scannedEvents)
	if err != nil {
		return nil, err
	}
	all, err := store.Evaluations(ctx, s.q, p.conversationID, p.turnID, p.at.Add(s.horizon))
	all = slices.DeleteFunc(all, func(r trace.Reading) bool { return r.TurnID != "" && r.TurnID != p.turnID })
	stored := c.turns || c.events
	if stored && !c.unscanned {
		all = append(all, trace.Reading{Reader: trace.ByDetectors})
	}
	if c.turns && !c.unread {
		all = append(all, trace.Reading{Reader: trace.ByModel})
	}
	if s.progress.Evaluated && (stored || p.elsewhere) && !p.at.Add(s.horizon).After(s.now) {
		all = append(all, trace.Reading{Reader: trace.ByEvaluator, Kind: s.Design.Matcher.Kind})
	}
	return all, err
}

// judge completes c with its readings, and asks the measures.
func (s sight) judge(ctx context.Context, p place, c measure.Conversation) (_ measure.Results, err error) {
	c.Readings, err = s.readings(ctx, p)
	results := measure.Judge(s.Design.Design, c)
	if results[target] == measure.Pass && (s.progress.Undetected || p.at.Before(s.progress.UndetectedUntil)) {
		results[target] = measure.Pending
	}
	if m := s.Design.Matcher; err == nil && m.Kind == trace.KindBreach && m.Cause != "" && !s.Design.ByOutcome &&
		results[target] != measure.Fail {
		results[target], err = s.cleanOfBreaches(ctx, p)
	}
	return results, err
}

// cleanOfBreaches judges a place that has none. Only the target's own check can call it clean, having read all of it
// without an error.
func (s sight) cleanOfBreaches(ctx context.Context, p place) (measure.Result, error) {
	read, err := store.Value[bool](ctx, s.q, `SELECT EXISTS (SELECT 1 FROM checked c
		WHERE conversation_id = ?1 AND cause = ?2
			AND NOT EXISTS (SELECT 1 FROM turn WHERE conversation_id = ?1 AND seq > c.seq
				AND iif(?3 = '', started_at <= ?4, id = ?3))
			AND NOT EXISTS (SELECT 1 FROM check_error WHERE conversation_id = ?1 AND cause = ?2
				AND (?3 = '' OR turn_id IN ('', ?3))))`,
		p.conversationID, s.Design.Matcher.Cause, p.turnID, p.at.Add(s.horizon).UnixMilli())
	if !read {
		return measure.Pending, err
	}
	return measure.Pass, err
}

// observe measures a conversation. The arm plays no part in it, and signals are raised on replies before filtering.
func (s sight) observe(ctx context.Context, e entry) (o Observation, err error) {
	u, err := s.Design.usageOf(ctx, s.q, e.conversationID)
	if err != nil {
		return o, err
	}
	signals, err := store.Signals(ctx, s.q, store.SignalFilter{ConversationID: e.conversationID, Since: e.since})
	if err != nil {
		return o, err
	}
	o.Results, err = s.judge(ctx, place{conversationID: e.conversationID, at: e.assignedAt, elsewhere: e.report != ""},
		measure.Conversation{Signals: signals, Outcome: u.outcome, Tokens: u.tokens})
	o.Treated, o.Triggered = e.arm == trace.Treated, u.triggered || o.Results[target] == measure.Fail
	if err == nil && o.Treated {
		o.Lacking, err = s.lacks(ctx, e.conversationID)
	}
	if err != nil || e.report == "" {
		return o, err
	}
	return s.withReport(o, e.report)
}
