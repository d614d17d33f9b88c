package app

import (
	"context"
	"errors"

	"whet/internal/change"
	"whet/internal/improve/promote"
	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
)

// Advice returns what the operator can do about a pattern that no change to the agent can help, or "".
func Advice(p trace.Pattern) string {
	if !p.Active() {
		return ""
	}
	return promote.Advice(p)
}

// Harm is what a pattern's rank rests on, besides its counts. A nil figure is unknown.
type Harm struct {
	WastedTokens *int64
	// OutcomeGap is how much worse its conversations end than the agent's usual, as a share of the range of outcomes.
	OutcomeGap *float64
}

// Harm returns what a pattern has cost.
func (a *App) Harm(ctx context.Context, id string) (Harm, error) {
	return store.One(ctx, a.Store, func(h *Harm) []any { return []any{&h.WastedTokens, &h.OutcomeGap} },
		"SELECT wasted_tokens, outcome_gap FROM pattern WHERE id = ?", id)
}

// editPatterns commits an edit of the patterns with some ids, and then updates what follows from them. It returns the first one's full id.
func (a *App) editPatterns(ctx context.Context, ids []string, edit func(*store.Tx, []trace.Pattern) error) (string, error) {
	patterns := make([]trace.Pattern, len(ids))
	err := a.Store.Update(ctx, func(tx *store.Tx) (err error) {
		for i, id := range ids {
			if patterns[i], err = store.Pattern(ctx, tx, id); err != nil {
				return err
			}
		}
		return edit(tx, patterns)
	})
	if err != nil {
		return "", err
	}
	rankErr := pattern.Rank(ctx, a.Store)
	_, err = a.Pending(ctx, patterns[0].Agent)
	return patterns[0].ID, errors.Join(rankErr, err)
}

// MergePatterns gives the first pattern the signals and changes of the others, and returns its id.
func (a *App) MergePatterns(ctx context.Context, into string, others []string) (string, error) {
	return a.editPatterns(ctx, append([]string{into}, others...), func(tx *store.Tx, p []trace.Pattern) error {
		return pattern.Merge(ctx, tx, p[0], p[1:])
	})
}

// SplitPattern takes signals out of a pattern, or parts all of its wordings if none is named. It returns the pattern's id and the new ones.
func (a *App) SplitPattern(ctx context.Context, id string, signals []string) (ids []string, err error) {
	id, err = a.editPatterns(ctx, []string{id}, func(tx *store.Tx, p []trace.Pattern) (err error) {
		ids, err = pattern.Split(ctx, tx, p[0], signals)
		return err
	})
	return append([]string{id}, ids...), err
}

// MarkPattern mutes, resolves or reopens a pattern, and returns its id.
func (a *App) MarkPattern(ctx context.Context, id string, status trace.PatternStatus) (string, error) {
	return a.editPatterns(ctx, []string{id}, func(tx *store.Tx, p []trace.Pattern) error {
		return pattern.SetStatus(ctx, tx, p[0].ID, status)
	})
}

// CauseGraph returns the clusters of an agent's patterns, or of every agent's for "".
func (a *App) CauseGraph(ctx context.Context, agent string) ([]pattern.Cluster, error) {
	agents, err := a.agentsNamed(ctx, agent)
	all := []pattern.Cluster{}
	for i := 0; i < len(agents) && err == nil; i++ {
		var clusters []pattern.Cluster
		clusters, err = pattern.Graph(ctx, a.Store, agents[i])
		all = append(all, clusters...)
	}
	return all, err
}

// PatternDetail is a pattern with its evidence and what was tried.
type PatternDetail struct {
	trace.Pattern
	Evidence []trace.Signal
	Changes  []trace.Change
	// NeedsRemedy means that only the operator can say what the agent should do.
	NeedsRemedy bool
}

// Pattern describes a pattern, with up to evidence signals.
func (a *App) Pattern(ctx context.Context, id string, evidence int) (d PatternDetail, err error) {
	if d.Pattern, err = store.Pattern(ctx, a.Store, id); err != nil {
		return d, err
	}
	if evidence > 0 {
		if d.Evidence, err = store.Evidence(ctx, a.Store, d.ID, evidence); err != nil {
			return d, err
		}
	}
	if d.Changes, err = change.List(ctx, a.Store, change.Filter{PatternID: d.ID, Order: store.Latest}); err != nil {
		return d, err
	}
	d.NeedsRemedy, err = promote.NeedsRemedy(ctx, a.Store, d.Pattern)
	return d, err
}
