package query

import (
	"context"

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
func (q Reader) TuningProgress(ctx context.Context, id string) (t TuningProgress, err error) {
	var r reads
	into(&r, &t.Row)(store.RowByID(ctx, q.Store, "tunings", id))
	into(&r, &t.Runs)(store.All(ctx, q.Store, func(r *TuneRun) []any {
		return []any{&r.ID, &r.Purpose, &r.Genome, &r.Failure, &r.Generation, &r.Fitness}
	}, "SELECT id, purpose, genome, failure, generation, fitness FROM tune_run WHERE tuning_id = ? "+
		"ORDER BY generation, rowid", id))
	return t, r.err
}
