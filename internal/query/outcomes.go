package query

import (
	"context"
	"slices"
	"time"

	"whet/internal/diagnose/outcome"
)

// AgentOutcomes is all that is known of why an agent's conversations fail.
type AgentOutcomes struct {
	outcome.Summary
	// Associations are looked for only while some failure is unexplained.
	Associations []outcome.Association
	Tools        []outcome.Tool
}

// Outcomes describes the agents that have any, those with the most failures first. agent may be "".
func (q Reader) Outcomes(ctx context.Context, agent string) (all []AgentOutcomes, err error) {
	names, err := q.AgentsNamed(ctx, agent)
	r := reads{err}
	for _, name := range names {
		var o AgentOutcomes
		if into(&r, &o.Summary)(outcome.Summarise(ctx, q.Store, name, time.Time{})); o.Rated() == 0 {
			continue
		}
		if o.Unexplained() > 0 {
			into(&r, &o.Associations)(outcome.Associations(ctx, q.Store, name))
		}
		into(&r, &o.Tools)(q.Tools(ctx, name))
		all = append(all, o)
	}
	slices.SortStableFunc(all, func(a, b AgentOutcomes) int { return b.Failed - a.Failed })
	return all, r.err
}

// Tools says what Whet takes each tool to do. agent may be "".
func (q Reader) Tools(ctx context.Context, agent string) ([]outcome.Tool, error) {
	return outcome.Tools(ctx, q.Store, q.Config, agent)
}
