// Package forbid writes checks: from tools' schemas, their errors, the runs that failed, rules that keep being broken,
// and with a model from a policy. Each is backtested before anyone sees it.
package forbid

import (
	"context"
	"errors"
	"maps"
	"slices"

	"whet/internal/change"
	"whet/internal/detect/backtest"
	"whet/internal/detect/check"
	"whet/internal/store"
	"whet/internal/trace"
)

// Stage is the author of these changes, and the name in the ledger and under `stage_models`.
const Stage = "checks"

// Basis is what a check was written from.
type Basis string

// The bases.
const (
	FromSchema   Basis = "schema"
	FromErrors   Basis = "errors"
	FromOutcomes Basis = "outcomes"
	FromRule     Basis = "rule"
	FromPolicy   Basis = "policy"
)

// Draft is a check that has earned a place in the inbox.
type Draft struct {
	// ChangeID is set once it is proposed.
	ChangeID string `json:"id"`
	check.Check
	Basis Basis `json:"basis"`
	// Why is its rationale, without the backtest.
	Why      string          `json:"why"`
	Backtest backtest.Result `json:"backtest"`

	replaces string
	audience trace.Audience
}

// Change returns the draft as a change. Its id comes from what it looks for and its mode.
func (d Draft) Change(agent string) trace.Change {
	return trace.Change{ID: trace.ShortID("c", agent, Stage, d.Cause(), string(d.Mode)), Agent: agent,
		Kind: trace.ChangeCheck,
		Text: d.Text(), Author: Stage, Replaces: d.replaces, Audience: d.audience,
		Rationale: d.Why + " Backtest: " + d.Backtest.Summary(d.Check)}
}

// Sources lists the conversations whose text may be in it.
func (d Draft) Sources() []string {
	if d.Basis != FromErrors && d.Basis != FromOutcomes {
		return nil
	}
	return slices.Sorted(maps.Keys(d.Backtest.Hit))
}

// Propose puts up to limit drafts in the inbox, and returns those. It leaves out what the agent has had, or a person
// has turned down, and what clean would alter.
func Propose(ctx context.Context, st *store.Store, clean func(string) string, agent string, drafts []Draft, limit int) (
	proposed []Draft, err error) {
	if len(drafts) == 0 {
		return nil, nil
	}
	err = st.Update(ctx, func(tx *store.Tx) error {
		known, err := causes(ctx, tx, agent)
		for _, d := range drafts {
			c := d.Change(agent)
			if known[d.Cause()] && d.replaces == "" || len(proposed) >= limit || clean(c.Text) != c.Text {
				continue
			}
			c, isNew, failed := change.Propose(ctx, tx, c, d.Sources()...)
			if err = errors.Join(err, failed); isNew {
				d.ChangeID, known[d.Cause()] = c.ID, true
				proposed = append(proposed, d)
			}
		}
		return err
	})
	return proposed, err
}

// causes returns what the agent's checks have looked for, whatever became of them.
func causes(ctx context.Context, q store.Querier, agent string) (map[string]bool, error) {
	changes, err := change.List(ctx, q, change.Filter{Agent: agent, Kind: trace.ChangeCheck})
	known := map[string]bool{}
	for _, c := range changes {
		if parsed, err := check.Parse(c.Text); err == nil {
			known[parsed.Cause()] = true
		}
	}
	return known, err
}
