package cycle

import (
	"context"
	"errors"
	"time"

	"whet/internal/config"
	"whet/internal/consult"
	"whet/internal/diagnose/critic"
	"whet/internal/diagnose/review"
	"whet/internal/store"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// batchCalls bounds each part of a scheduled batch, so that a large import does not become a large bill.
	batchCalls = 20
)

// every runs a job if a period has passed since it last ran, however many periods that is.
// The first period starts when the agent is first seen. A job that the provider or the budget stopped stays due.
func every(ctx context.Context, env Env, name string, period time.Duration, job func() error) error {
	last, err := store.Cursor(ctx, env.Store, name)
	if err != nil || time.Since(time.UnixMilli(last)) < period {
		return err
	}
	if last != 0 {
		if err = job(); consult.Halts(err) {
			return err
		}
	}
	return errors.Join(err, env.Store.Update(ctx, func(tx *store.Tx) error { return tx.SetCursor(ctx, name, time.Now().UnixMilli()) }))
}

func runDaily(ctx context.Context, env Env, agent string, r *Report) error {
	if !config.On(env.Config.Agent(agent).Triggers.Daily) {
		return nil
	}
	return every(ctx, env, "daily:"+agent, day, func() error {
		c := env.Consult()
		var errs []error
		if c.Client.Allowed(agent, critic.Stage) == nil {
			results, err := env.Criticise(ctx, c, agent, critic.Wanted{Turns: 1, Limit: criticBatch})
			r.add(results...)
			errs = append(errs, err)
		}
		_, err := review.Run(ctx, c, agent, review.Options{MaxCalls: batchCalls})
		return errors.Join(append(errs, err, env.Settle(ctx))...)
	})
}

func runWeekly(context.Context, Env, string, *Report) error { return nil }
