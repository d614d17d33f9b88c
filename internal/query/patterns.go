package query

import (
	"context"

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
	// OutcomeGap is the share of its conversations that fail, less the agent's usual share.
	OutcomeGap *float64
}

// Harm returns what a pattern has cost.
func (q Reader) Harm(ctx context.Context, id string) (Harm, error) {
	return store.One(ctx, q.Store, func(h *Harm) []any { return []any{&h.WastedTokens, &h.OutcomeGap} },
		"SELECT wasted_tokens, outcome_gap FROM pattern WHERE id = ?", id)
}

// CauseGraph returns the clusters of an agent's patterns, or of every agent's for "".
func (q Reader) CauseGraph(ctx context.Context, agent string) ([]pattern.Cluster, error) {
	agents, err := q.AgentsNamed(ctx, agent)
	all := []pattern.Cluster{}
	for i := 0; i < len(agents) && err == nil; i++ {
		var clusters []pattern.Cluster
		clusters, err = pattern.Graph(ctx, q.Store, agents[i])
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
func (q Reader) Pattern(ctx context.Context, id string, evidence int) (d PatternDetail, err error) {
	if d.Pattern, err = store.Pattern(ctx, q.Store, id); err != nil {
		return d, err
	}
	if evidence > 0 {
		if d.Evidence, err = store.Evidence(ctx, q.Store, d.ID, evidence); err != nil {
			return d, err
		}
	}
	if d.Changes, err = change.List(ctx, q.Store, change.Filter{PatternID: d.ID, Order: store.Latest}); err != nil {
		return d, err
	}
	d.NeedsRemedy, err = promote.NeedsRemedy(ctx, q.Store, d.Pattern)
	return d, err
}
