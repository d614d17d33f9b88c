package store

import (
	"context"
	"errors"
	"maps"
)

// Failed is SQL that says whether the conversation c failed. It is NULL where c has no outcome.
const Failed = "(c.outcome < (SELECT failed_below FROM outcome_scale WHERE agent = c.agent))"

// FailedBelow returns the outcome below which an agent's conversations have failed.
func FailedBelow(ctx context.Context, q Querier, agent string) (float64, error) {
	return Value[float64](ctx, q, "SELECT ifnull(max(failed_below), 0.5) FROM outcome_scale WHERE agent = ?", agent)
}

// SetFailedBelow keeps the operator's thresholds, by agent, where views can read them. Other agents get the default.
func (s *Store) SetFailedBelow(ctx context.Context, stated map[string]float64) error {
	type row struct {
		agent string
		below float64
	}
	rows, err := All(ctx, s, func(r *row) []any { return []any{&r.agent, &r.below} },
		"SELECT agent, stated FROM outcome_scale WHERE stated IS NOT NULL")
	known := map[string]float64{}
	for _, r := range rows {
		known[r.agent] = r.below
	}
	if err != nil || maps.Equal(known, stated) {
		return err
	}
	return s.Update(ctx, func(tx *Tx) error {
		errs := []error{tx.Run(ctx, "UPDATE outcome_scale SET stated = NULL")}
		for agent, below := range stated {
			errs = append(errs, tx.Run(ctx, `INSERT INTO outcome_scale (agent, stated) VALUES (?, ?)
				ON CONFLICT DO UPDATE SET stated = excluded.stated`, agent, below))
		}
		return errors.Join(errs...)
	})
}
