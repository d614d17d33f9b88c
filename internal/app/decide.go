package app

import (
	"cmp"
	"context"
	"fmt"

	"whet/internal/change"
	"whet/internal/improve/gate"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
)

// decide commits a decision, and then rewrites the plain files that it outdates.
func (a *App) decide(ctx context.Context, fn func(*store.Tx) (trace.Change, error)) (c trace.Change, err error) {
	if err := a.SyncFiles(ctx); err != nil {
		return c, err
	}
	err = a.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if c, err = fn(tx); err != nil {
			return err
		}
		return trial.Close(ctx, tx)
	})
	if err != nil {
		return c, err
	}
	return c, a.SyncFiles(ctx)
}

// Approval says how a change is applied.
type Approval struct {
	// Text, if set, replaces the proposed text.
	Text string `json:"text"`
	// NoTrial is for a change that must never be withheld.
	NoTrial bool `json:"no_trial"`
	// Audience, if set, replaces the proposed one.
	Audience trace.Audience `json:"-"`
}

// Approve applies a proposed change. One that targets a pattern goes on trial.
func (a *App) Approve(ctx context.Context, id string, how Approval) (trace.Change, error) {
	return a.decide(ctx, func(tx *store.Tx) (trace.Change, error) {
		if how.Audience != "" {
			if err := change.SetAudience(ctx, tx, id, how.Audience); err != nil {
				return trace.Change{}, err
			}
		}
		c, err := change.Get(ctx, tx, id)
		if err == nil && how.Text != "" && c.Status == trace.ChangeProposed {
			c, err = a.edit(ctx, tx, c.ID, how.Text)
		}
		if err != nil {
			return c, err
		}
		return a.apply(ctx, tx, c, how.NoTrial)
	})
}

func (a *App) apply(ctx context.Context, tx *store.Tx, c trace.Change, noTrial bool) (trace.Change, error) {
	return trial.Approve(ctx, tx, c, a.Config().Agent(c.Agent), noTrial)
}

func (a *App) edit(ctx context.Context, tx *store.Tx, id, text string) (trace.Change, error) {
	c, err := change.Edit(ctx, tx, id, a.Redactor().String(text))
	if err == nil && c.Kind == trace.ChangeGate {
		err = gate.Validate(ctx, c.Text)
	}
	return c, err
}

// Rule is a rule that the operator wrote.
type Rule struct {
	Agent, Text, PatternID string
	Audience               trace.Audience
	NoTrial                bool
}

// AddRule applies the operator's rule at once.
func (a *App) AddRule(ctx context.Context, r Rule) (trace.Change, error) {
	return a.decide(ctx, func(tx *store.Tx) (trace.Change, error) {
		c := trace.Change{Agent: trace.AgentName(r.Agent), Text: a.Redactor().String(r.Text), Audience: r.Audience, Author: change.ByOperator}
		if r.PatternID != "" {
			p, err := store.Pattern(ctx, tx, r.PatternID)
			if err != nil {
				return c, err
			}
			c.PatternID = p.ID
			c.Agent = cmp.Or(c.Agent, p.Agent)
			if c.Agent != p.Agent {
				return c, fmt.Errorf("%w: pattern %s belongs to the agent %s, not %s", change.ErrRefused, p.ID, p.Agent, c.Agent)
			}
		}
		c, _, err := change.Propose(ctx, tx, c)
		if err != nil {
			return c, err
		}
		return a.apply(ctx, tx, c, r.NoTrial)
	})
}

// Restore makes a new version of an agent with the list of an earlier one.
func (a *App) Restore(ctx context.Context, agent string, number int64) (v trace.Version, err error) {
	_, err = a.decide(ctx, func(tx *store.Tx) (_ trace.Change, err error) {
		v, err = change.Restore(ctx, tx, agent, number)
		return trace.Change{}, err
	})
	return v, err
}

// Decision is what a person may say along with any verb.
type Decision struct {
	Approval
	Reason string `json:"reason"`
}

// Decide approves, rejects, reverts or edits a change. An edit of one that no longer waits proposes a new text for it.
func (a *App) Decide(ctx context.Context, id, verb string, d Decision) (trace.Change, error) {
	if verb == "approve" {
		return a.Approve(ctx, id, d.Approval)
	}
	reason := a.Redactor().String(d.Reason)
	return a.decide(ctx, func(tx *store.Tx) (trace.Change, error) {
		switch verb {
		case "reject":
			return change.Reject(ctx, tx, id, reason)
		case "revert":
			return change.Revert(ctx, tx, id, reason)
		case "edit":
			return a.edit(ctx, tx, id, d.Text)
		}
		return trace.Change{}, fmt.Errorf("action %q %w; use approve, reject, revert or edit", verb, store.ErrNotFound)
	})
}
