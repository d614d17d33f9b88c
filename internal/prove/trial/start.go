package trial

import (
	"context"
	"slices"
	"time"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	autoHoldback = 0.2
	// patience is how soon `holdback: auto` must expect a verdict, and also how far back it looks at traffic.
	patience = 30 * 24 * time.Hour
	// usualSample is how many of the latest conversations say what is usual for an agent.
	usualSample = 200
)

// Approve applies a proposed change, and puts it on trial if it targets a pattern.
// With skip it is never withheld, and its evidence is observational.
func Approve(ctx context.Context, tx *store.Tx, c trace.Change, settings config.Agent, skip bool) (trace.Change, error) {
	patterns, err := store.Patterns(ctx, tx, store.PatternFilter{IDs: []string{c.PatternID}})
	if err != nil {
		return c, err
	}
	if len(patterns) == 0 || c.Text == "" || c.Status != trace.ChangeProposed {
		return change.Approve(ctx, tx, c.ID, 0)
	}
	now := time.Now()
	t := Trial{ChangeID: c.ID, Agent: c.Agent, Method: Observational, Open: true, Finding: Finding{Verdict: Unexercised}}
	if t.Design, err = design(ctx, tx, c, patterns[0], now); err != nil {
		return c, err
	}
	recent, err := recentTraffic(ctx, tx, c, now)
	if err != nil {
		return c, err
	}
	t.Design.BaseRate = recent.rate()
	if !skip && agent.Pinned(c.Kind) {
		t.Holdback = settings.Holdback.Share
		if !settings.Holdback.Fixed && recent.couldDecide(now) {
			t.Holdback = autoHoldback
		}
	}
	if t.Holdback > 0 {
		t.Method, t.Finding.Verdict = Randomised, Undecided
	}
	if c, err = change.Approve(ctx, tx, c.ID, t.Holdback); err != nil {
		return c, err
	}
	version, err := change.Current(ctx, tx, c.Agent)
	if err != nil {
		return c, err
	}
	t.firstVersion = version.Number
	return c, t.save(ctx, tx, c)
}

// traffic is the recent conversations that could have been given an arm, which those from a log alone cannot.
type traffic struct {
	conversations, failures int
	first                   time.Time
}

func recentTraffic(ctx context.Context, q store.Querier, c trace.Change, now time.Time) (traffic, error) {
	return store.One(ctx, q, func(t *traffic) []any { return []any{&t.conversations, &t.failures, store.Time(&t.first)} }, `
		SELECT count(*), ifnull(sum(EXISTS (SELECT 1 FROM signal WHERE pattern_id = ? AND conversation_id = c.id)), 0), min(started_at)
		FROM (SELECT id, started_at FROM conversation WHERE agent = ? AND ended_at > ? ORDER BY ended_at DESC LIMIT 20000) c
		WHERE EXISTS (SELECT 1 FROM pin WHERE conversation_id = c.id)`, c.PatternID, c.Agent, now.Add(-patience).UnixMilli())
}

// rate stops at a half: a pattern is picked for having been frequent, and seldom stays so frequent.
func (t traffic) rate() float64 {
	return min(0.5, (float64(t.failures)+0.5)/float64(t.conversations+5))
}

// couldDecide reports whether this much traffic would show a halving of the pattern in time. A burst counts as a day's.
func (t traffic) couldDecide(now time.Time) bool {
	span := min(max(now.Sub(t.first), 24*time.Hour), patience)
	expected := float64(t.conversations) * float64(patience) / float64(span)
	return t.failures > 0 && expected >= float64(NewTest(autoHoldback).Needed(Counts{}, t.rate()))
}

func design(ctx context.Context, q store.Querier, c trace.Change, p trace.Pattern, now time.Time) (d Design, err error) {
	if d.Matcher, err = pattern.Freeze(ctx, q, p.ID); err != nil {
		return d, err
	}
	evidence, err := store.Evidence(ctx, q, p.ID, 50)
	if err != nil {
		return d, err
	}
	d.ByTurn = !slices.ContainsFunc(evidence, func(s trace.Signal) bool { return s.TurnID == "" })
	if !slices.ContainsFunc(evidence, func(s trace.Signal) bool { return s.ToolCallID == "" }) {
		ids := make([]string, len(evidence))
		for i, s := range evidence {
			ids[i] = s.ToolCallID
		}
		d.Tools, err = store.Column[string](ctx, q, "SELECT DISTINCT name FROM tool_call WHERE id IN (SELECT value FROM json_each(?))", store.List(ids))
		if err != nil {
			return d, err
		}
	}
	if d.Before, err = d.occurrences(ctx, q, c, time.UnixMilli(0), now, false, maxOccurrences); err != nil {
		return d, err
	}
	return d, d.setGuards(ctx, q, c)
}

// setGuards says from the agent's latest conversations what a poor outcome is, and what too many tokens are.
func (d *Design) setGuards(ctx context.Context, q store.Querier, c trace.Change) error {
	ids, err := store.Column[string](ctx, q, "SELECT id FROM conversation WHERE agent = ? ORDER BY ended_at DESC LIMIT ?", c.Agent, usualSample)
	if err != nil {
		return err
	}
	var (
		tokens   []int64
		outcomes []float64
		sum      float64
	)
	for _, id := range ids {
		u, err := d.usageOf(ctx, q, id)
		if err != nil {
			return err
		}
		if u.tokens > 0 { // the change's own text is in every call, and is no harm
			tokens = append(tokens, u.tokens+u.calls*int64(len(c.Text))/3)
		}
		if u.outcome != nil {
			outcomes = append(outcomes, *u.outcome)
			sum += *u.outcome
		}
	}
	if len(tokens) > 0 {
		slices.Sort(tokens)
		d.ManyTokens = 2 * tokens[len(tokens)/2]
	}
	d.PoorOutcome = 0.5 // where there are no outcomes yet, or only failures
	if len(outcomes) > 0 && (slices.Min(outcomes) < slices.Max(outcomes) || slices.Min(outcomes) > 0) {
		d.PoorOutcome = sum / float64(len(outcomes))
	}
	return nil
}
