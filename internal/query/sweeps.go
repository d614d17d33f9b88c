package query

import (
	"context"

	"whet/internal/improve/sweep"
	"whet/internal/store"
)

// SweepProgress is a sweep's row with its attempts, in order.
type SweepProgress struct {
	store.Row
	// Open is how many findings the linter's own fixer left for the workers.
	Open     int
	Attempts []SweepAttempt
}

// SweepAttempt is one worker on one file. Its id is that of its conversation.
type SweepAttempt struct {
	ID, File, Strategy, Ending, Reason string
	Round, Findings, Fixed             int
}

// SweepProgress reads a sweep.
func (q Reader) SweepProgress(ctx context.Context, id string) (s SweepProgress, err error) {
	var r reads
	into(&r, &s.Row)(store.RowByID(ctx, q.Store, "sweeps", id))
	into(&r, &s.Open)(store.Value[int](ctx, q.Store,
		"SELECT ifnull(findings, 0) - ifnull(fixed_by_linter, 0) FROM sweeps WHERE id = ?", id))
	into(&r, &s.Attempts)(store.All(ctx, q.Store, func(t *SweepAttempt) []any {
		return []any{&t.ID, &t.File, &t.Strategy, &t.Ending, &t.Reason, &t.Round, &t.Findings, &t.Fixed}
	}, "SELECT id, file, strategy, outcome, reason, round, findings, fixed FROM sweep_attempt WHERE sweep_id = ? "+
		"ORDER BY rowid", id))
	return s, r.err
}

// SweepObservations returns what all sweeps so far have shown.
func (q Reader) SweepObservations(ctx context.Context) (sweep.Observations, error) {
	return sweep.Observe(ctx, q.Store)
}
