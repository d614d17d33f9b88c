package store

import (
	"context"
	"errors"
	"fmt"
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

// Scale is the range of an agent's outcomes, and the threshold in force.
type Scale struct {
	Agent string
	// Guessed means that there are outcomes, and that the threshold comes from their range.
	Guessed                      bool
	FailedBelow, Lowest, Highest float64
	// top names the conversation with the highest outcome, and next is the highest of the rest.
	top  string
	next float64
}

// ScaleOf reads an agent's scale.
func ScaleOf(ctx context.Context, q Querier, agent string) (Scale, error) {
	const best = "FROM conversation WHERE agent = ?1 AND outcome IS NOT NULL ORDER BY outcome DESC LIMIT 1"
	return One(ctx, q, func(s *Scale) []any {
		return []any{&s.Agent, &s.Guessed, &s.FailedBelow, &s.Lowest, &s.Highest, &s.top, &s.next}
	}, `SELECT ?1, stated IS NULL AND highest IS NOT NULL, ifnull(failed_below, 0.5), ifnull(lowest, 0),
			ifnull(highest, 0), ifnull((SELECT coalesce(nullif(key, ''), nullif(meta, '') ->> 'id', id) `+best+`), ''),
			coalesce((SELECT outcome `+best+` OFFSET 1), highest, 0)
		FROM (SELECT 1) LEFT JOIN outcome_scale ON agent = ?1`, agent)
}

// Doubt says why a guessed threshold may be wrong, or is "".
func (s Scale) Doubt() string {
	stars := func(highest float64) bool { return s.Lowest >= 1 && highest <= 5 }
	switch {
	case !s.Guessed:
	case s.Lowest == 1 && s.Highest == 1:
		return "Every outcome is 1, which is taken for a pass. If it means one star, " + s.Setting() + "."
	case s.Highest > 1 && !stars(s.Highest) && (s.next < s.FailedBelow || stars(s.next)):
		return fmt.Sprintf("The threshold of %g is guessed from a range that one value stretches: %q has %g, and no "+
			"other has over %g. Correct that outcome, or %s.", s.FailedBelow, s.top, s.Highest, s.next, s.Setting())
	}
	return ""
}

// Setting says how to state the threshold.
func (s Scale) Setting() string { return "set `failed_below` for " + s.Agent + " in whet.yaml" }
