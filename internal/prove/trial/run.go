package trial

import (
	"context"
	"fmt"
	"time"

	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
)

// Author is the author of the changes that trials propose.
const Author = "trial"

// Run counts what is due in every open trial, and acts on the verdicts. It returns the trials that reached one.
func Run(ctx context.Context, st *store.Store, cfg *config.Config, now time.Time) (decided []Trial, err error) {
	if err := enrol(ctx, st); err != nil {
		return nil, err
	}
	open, err := List(ctx, st, "WHERE open")
	if err != nil {
		return nil, err
	}
	for _, t := range open {
		before := t.Finding.Verdict
		if err := t.advance(ctx, st, cfg.Agent(t.Agent), now); err != nil {
			return decided, fmt.Errorf("the trial of %s: %w", t.ChangeID, err)
		}
		if t.Finding.Verdict != before && t.Finding.Verdict.final() {
			decided = append(decided, t)
		}
	}
	return decided, watch(ctx, st, now)
}

func (v Verdict) final() bool { return v != Undecided && v != Unexercised }

// Close ends the trials of changes that are no longer applied.
func Close(ctx context.Context, tx *store.Tx) error {
	ended, err := List(ctx, tx, "WHERE open AND (SELECT status FROM change WHERE id = change_id) <> 'applied'")
	for _, t := range ended {
		c, err := change.Get(ctx, tx, t.ChangeID)
		if err != nil {
			return err
		}
		t.Open = false
		if err := t.save(ctx, tx, c); err != nil {
			return err
		}
	}
	return err
}

func (t *Trial) advance(ctx context.Context, st *store.Store, settings config.Agent, now time.Time) error {
	c, err := change.Get(ctx, st, t.ChangeID)
	switch {
	case err != nil:
		return err
	case c.Status != trace.ChangeApplied:
		return st.Update(ctx, func(tx *store.Tx) error { return Close(ctx, tx) })
	case c.ReachedAt.IsZero():
		return nil
	}
	// An agent that takes its context without naming conversations gives no arms, until it names one.
	enrolled, err := store.Value[bool](ctx, st, "SELECT EXISTS (SELECT 1 FROM trial_entry WHERE change_id = ?)", t.ChangeID)
	if err != nil {
		return err
	}
	if t.Holdback == 0 || !enrolled {
		return t.compare(ctx, st, c, now)
	}
	if t.Method == Observational {
		t.Tally, t.Finding, t.seq = Tally{}, Finding{Verdict: Undecided}, 0
	}
	for more := true; more && t.Open; {
		if more, err = t.count(ctx, st, c, now.Add(-time.Duration(settings.TrialHorizon)), now); err != nil {
			return err
		}
	}
	return nil
}

// count adds one batch of conversations to a randomised trial, looking after each.
func (t *Trial) count(ctx context.Context, st *store.Store, c trace.Change, assignedBy, now time.Time) (more bool, err error) {
	entries, err := due(ctx, st, t.ChangeID, assignedBy)
	if err != nil || len(entries) == 0 && t.seq != 0 {
		return false, err
	}
	test, before := NewTest(t.Holdback), t.Finding.Verdict
	var failed []bool
	for _, e := range entries {
		o, err := t.Design.observe(ctx, st, e)
		if err != nil {
			return false, err
		}
		t.Tally.Add(o)
		t.Finding = test.Look(&t.Tally, t.Finding)
		failed = append(failed, o.Failed[Target])
		if t.Finding.Over() {
			break
		}
	}
	t.Method, t.seq = Randomised, 1
	t.Open = !t.Finding.Over()
	return len(entries) == batchSize, st.Update(ctx, func(tx *store.Tx) error {
		for i, f := range failed {
			err := tx.Run(ctx, "UPDATE trial_entry SET failed = ? WHERE change_id = ? AND conversation_id = ?", f, t.ChangeID, entries[i].conversationID)
			if err != nil {
				return err
			}
		}
		return t.conclude(ctx, tx, c, before, now)
	})
}

// compare brings an observational trial up to date.
func (t *Trial) compare(ctx context.Context, st *store.Store, c trace.Change, now time.Time) error {
	seq, err := store.Cursor(ctx, st, "detect")
	if err != nil || seq == t.seq {
		return err
	}
	if sample, err := IsSample(ctx, st); err != nil || sample {
		return err
	}
	since, err := t.Design.occurrences(ctx, st, c, c.ReachedAt, now.Add(time.Hour), true, maxOccurrences)
	if err != nil || since.Triggered == 0 && t.Holdback > 0 {
		return err
	}
	before := t.Finding.Verdict
	t.Method, t.seq = Observational, seq
	t.Finding.Verdict = Compare(t.Design.Before, since)
	t.Tally = Tally{Target: Counts{Treated: since.Triggered, TreatedFailures: since.Failures}, Triggered: since.Triggered}
	t.Open = !t.Finding.Verdict.final()
	return st.Update(ctx, func(tx *store.Tx) error { return t.conclude(ctx, tx, c, before, now) })
}

// conclude stores the trial together with what its verdict calls for.
func (t *Trial) conclude(ctx context.Context, tx *store.Tx, c trace.Change, before Verdict, now time.Time) error {
	c, err := change.Get(ctx, tx, c.ID)
	if err != nil || c.Status != trace.ChangeApplied { // a person was quicker
		t.Open = false
		return err
	}
	changed := t.Finding.Verdict != before && t.Finding.Verdict.final()
	if changed {
		t.DecidedAt = now
	}
	if err := t.save(ctx, tx, c); err != nil {
		return err
	}
	setPattern := func(status trace.PatternStatus) error {
		return tx.Run(ctx, "UPDATE pattern SET status = ? WHERE id = ? AND status <> 'muted'", string(status), c.PatternID)
	}
	switch {
	case t.Finding.Verdict == Harmful:
		_, err = change.Revert(ctx, tx, c.ID, t.Summary)
		return err
	case changed && t.Finding.Verdict == Effective:
		err = setPattern(trace.PatternResolved)
	case changed && t.Finding.Verdict == Ineffective:
		_, _, err = change.Propose(ctx, tx, trace.Change{ID: trace.ShortID("c", "remove", c.ID), Agent: c.Agent, Kind: c.Kind, Name: c.Name,
			PatternID: c.PatternID, Replaces: c.ID, Author: Author, Rationale: t.Summary})
		if err == nil {
			err = setPattern(trace.PatternOpen)
		}
	}
	if err != nil || t.Open {
		return err
	}
	return change.SetHoldback(ctx, tx, c, 0, "the trial of "+c.ID+" is over")
}
