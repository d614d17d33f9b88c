package sweep

import (
	"context"
	"slices"

	"whet/internal/store"
)

// Strategy is how a worker is asked to go about a file.
type Strategy string

// The strategies.
const (
	Standard    Strategy = "standard"
	Retry       Strategy = "retry" // told what failed before
	Restructure Strategy = "restructure"
)

var ladder = []Strategy{Standard, Retry, Restructure}

// record is how a strategy has done on a rule.
type record struct {
	rule          string
	strategy      Strategy
	attempts, won float64
}

// experience is what earlier sweeps have shown.
type experience []record

// learn leaves out crashes and time-outs, which say nothing about a strategy.
func learn(ctx context.Context, q store.Querier, agent, exceptSweep string) (experience, error) {
	return store.All(ctx, q, func(r *record) []any { return []any{&r.rule, &r.strategy, &r.attempts, &r.won} }, `
		SELECT rule, strategy, count(*), total(1.0 * r.fixed / r.findings) FROM sweep_rule r JOIN sweep_attempt a ON a.id = attempt_id
		WHERE sweep_id IN (SELECT id FROM sweep WHERE agent = ? AND id <> ?) AND outcome NOT IN ('crashed', 'timed out') GROUP BY 1, 2`, agent, exceptSweep)
}

// opening returns the strategy to start a file with: the strongest that any of its rules has needed.
func (e experience) opening(findings []Finding) Strategy {
	strongest := 0
	for rule := range byRule(findings) {
		rates := []float64{0.5, 0, 0} // without evidence, the plain way
		for _, r := range e {
			if r.rule == rule {
				rates[slices.Index(ladder, r.strategy)] = (r.won + 1) / (r.attempts + 2)
			}
		}
		if rates[0] < 0.5 {
			strongest = max(strongest, slices.Index(rates, slices.Max(rates)))
		}
	}
	return ladder[strongest]
}

// next returns the strategy for a file's next attempt. What is left after one is what it could not do, so each escalates.
func (e experience) next(earlier []Attempt, findings []Finding) Strategy {
	if len(earlier) == 0 {
		return e.opening(findings)
	}
	return ladder[min(slices.Index(ladder, earlier[len(earlier)-1].Strategy)+1, len(ladder)-1)]
}
