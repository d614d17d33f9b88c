package change

import (
	"context"

	"whet/internal/store"
	"whet/internal/trace"
)

// Clerk takes decisions that stand alone, as an operator's do: each gets a transaction of its own.
type Clerk struct {
	Store   *store.Store
	Decider Decider
	// SyncFiles runs first, so that an edit to a plain file is not lost, and again to rewrite what is outdated.
	SyncFiles func(context.Context) error
}

func commit[T any](ctx context.Context, c Clerk, decide func(*store.Tx) (T, error)) (result T, err error) {
	if err := c.SyncFiles(ctx); err != nil {
		return result, err
	}
	err = c.Store.Update(ctx, func(tx *store.Tx) (err error) {
		result, err = decide(tx)
		return err
	})
	if err != nil {
		return result, err
	}
	return result, c.SyncFiles(ctx)
}

// Decide is Decider.Decide.
func (c Clerk) Decide(ctx context.Context, d Decision) (trace.Change, error) {
	return commit(ctx, c, func(tx *store.Tx) (trace.Change, error) { return c.Decider.Decide(ctx, tx, d) })
}

// Restore is Decider.Restore.
func (c Clerk) Restore(ctx context.Context, agent string, number int64, by By) (trace.Version, error) {
	return commit(ctx, c, func(tx *store.Tx) (trace.Version, error) {
		return c.Decider.Restore(ctx, tx, agent, number, by)
	})
}

// Addition is a change that an operator wrote.
type Addition struct {
	Change trace.Change
	By
	Trial Trial
	// Propose leaves it waiting, so that it can be evaluated first.
	Propose bool
}

// Add applies an operator's own change at once, unless it is only proposed.
func (c Clerk) Add(ctx context.Context, a Addition) (trace.Change, error) {
	return commit(ctx, c, func(tx *store.Tx) (trace.Change, error) {
		a.Change.Agent = trace.AgentName(a.Change.Agent)
		offered, err := c.Decider.Offer(ctx, tx, a.Change)
		if err != nil || a.Propose {
			return offered, err
		}
		return c.Decider.Decide(ctx, tx, Decision{Action: Approve, ID: offered.ID, By: a.By, Trial: a.Trial})
	})
}
