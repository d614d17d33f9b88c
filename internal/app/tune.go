package app

import (
	"context"

	"whet/internal/change"
	"whet/internal/improve/tune"
	"whet/internal/shell"
	"whet/internal/store"
	"whet/internal/trace"
)

// Tune runs a spec, and returns the tuning's id. seed may be 0.
func (a *App) Tune(ctx context.Context, spec *tune.Spec, seed uint64, say func(string)) (string, error) {
	t := tune.Tuner{Dir: a.Dir, Store: a.Store, Config: a.Config(), Spec: spec, Seed: seed, Say: say,
		Rows: func(c trace.Conversation, o shell.Exit) *trace.Batch {
			rows := a.rows()
			noteJob(rows, c, o)
			return rows.Take()
		},
		Observe: func(ctx context.Context) (string, error) {
			if _, err := a.FreeCycle(ctx); err != nil {
				return "", err
			}
			return a.Observations(ctx, spec.Agent)
		}}
	return t.Run(ctx)
}

// Genome returns as JSON the genome that an agent is to run with, and records that it has been given.
func (a *App) Genome(ctx context.Context, spec *tune.Spec) (string, error) {
	genome, id, err := tune.Applied(ctx, a.Store, spec)
	if err != nil {
		return "", err
	}
	return spec.Space.JSON(genome), a.Store.Update(ctx, func(tx *store.Tx) error { return change.MarkReached(ctx, tx, []string{id}) })
}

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
	}, "SELECT id, purpose, genome, failure, generation, fitness FROM tune_run WHERE tuning_id = ? ORDER BY generation, rowid", id))
	return t, r.err
}
