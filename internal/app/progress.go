package app

import (
	"context"

	"whet/internal/improve/sweep"
	"whet/internal/store"
)

// TuningProgress is a tuning's row with its runs, in order.
type TuningProgress struct {
	store.Row
	Runs []TuneRun
}

// TuneRun is one run of one genome. Its id is that of its conversation.
type TuneRun struct {
	ID, Purpose, Genome, Failure string
	Generation                   int
	Fitness                      *float64
}

// TuningProgress reads a tuning.
func (a *App) TuningProgress(ctx context.Context, id string) (t TuningProgress, err error) {
	var r reads
	into(&r, &t.Row)(store.RowByID(ctx, a.Store, "tunings", id))
	into(&r, &t.Runs)(store.All(ctx, a.Store, func(r *TuneRun) []any {
		return []any{&r.ID, &r.Purpose, &r.Genome, &r.Failure, &r.Generation, &r.Fitness}
	},
		"SELECT id, purpose, genome, failure, generation, fitness FROM tune_run WHERE tuning_id = ? ORDER BY generation, rowid", id))
	return t, r.err
}

// SweepProgress is a sweep's row with its attempts, in order.
type SweepProgress struct {
	store.Row
	// Open is how many findings the linter's own fixer left for the workers.
	Open     int
	Attempts []SweepAttempt
}

// SweepAttempt is one worker on one file. Its id is that of its conversation.
type SweepAttempt struct {
	ID, File, Strategy, Outcome, Reason string
	Round, Findings, Fixed              int
}

// SweepProgress reads a sweep.
func (a *App) SweepProgress(ctx context.Context, id string) (s SweepProgress, err error) {
	var r reads
	into(&r, &s.Row)(store.RowByID(ctx, a.Store, "sweeps", id))
	into(&r, &s.Open)(store.Value[int](ctx, a.Store, "SELECT ifnull(findings, 0) - ifnull(fixed_by_linter, 0) FROM sweeps WHERE id = ?", id))
	into(&r, &s.Attempts)(store.All(ctx, a.Store, func(t *SweepAttempt) []any {
		return []any{&t.ID, &t.File, &t.Strategy, &t.Outcome, &t.Reason, &t.Round, &t.Findings, &t.Fixed}
	}, "SELECT id, file, strategy, outcome, reason, round, findings, fixed FROM sweep_attempt WHERE sweep_id = ? ORDER BY rowid", id))
	return s, r.err
}

// SweepObservations returns what all sweeps so far have shown.
func (a *App) SweepObservations(ctx context.Context) (sweep.Observations, error) {
	return sweep.Observe(ctx, a.Store)
}
