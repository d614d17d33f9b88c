package cycle

import (
	"context"
	"errors"
	"time"

	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/diagnose/critic"
	"whet/internal/diagnose/review"
	"whet/internal/improve/distill"
	"whet/internal/improve/evolve"
	"whet/internal/improve/knowledge"
	"whet/internal/model/consult"
	"whet/internal/prove/replay"
	"whet/internal/store"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// batchCalls bounds each part of a scheduled batch, so that a large import does not become a large bill.
	batchCalls = 20
	// weeklyRules is how many rules make a distillation worth a person's time unasked.
	weeklyRules = 5
)

// every runs a job if a period has passed since it last ran, however many periods that is.
// The first period starts when the agent is first seen. A job that the provider or the budget stopped stays due.
func every(ctx context.Context, st *store.Store, name store.Job, period time.Duration, job func() error) error {
	last, err := store.LastRun(ctx, st, name)
	if err != nil || time.Since(last).Abs() < period { // a clock that was ahead must not suspend the job
		return err
	}
	if !last.IsZero() {
		if err = job(); consult.Halts(err) {
			return err
		}
	}
	return errors.Join(err, st.Update(ctx, func(tx *store.Tx) error { return tx.SetLastRun(ctx, name, time.Now()) }))
}

func daily(models consult.Env, settle settler) agentWork {
	return func(ctx context.Context, agent string, r *Report) error {
		if !config.On(models.Config.Agent(agent).Triggers.Daily) {
			return nil
		}
		return every(ctx, models.Store, store.Job("daily:"+agent), day, func() error {
			var errs []error
			if models.Client.Allowed(agent, critic.Stage) == nil {
				results, err := criticise(ctx, models, settle, agent, critic.Wanted{Turns: 1, Limit: criticBatch})
				r.add(results...)
				errs = append(errs, err)
			}
			_, err := review.Run(ctx, models, agent, review.Options{MaxCalls: batchCalls})
			errs = append(errs, err, settle(ctx))
			// Most agents have no state to evolve, so that joins the batch once a person has asked for it.
			evolved, err := evolve.HasRun(ctx, models.Store, agent)
			if evolved && models.Client.Allowed(agent, evolve.ExtractStage) == nil {
				var result evolve.Result
				result, err = evolve.Run(ctx, models, agent, batchCalls)
				r.Proposed = append(r.Proposed, result.Proposed...)
			}
			return errors.Join(append(errs, err)...)
		})
	}
}

func weekly(models consult.Env, replayer replay.Replayer) agentWork {
	return func(ctx context.Context, agent string, r *Report) error {
		if !config.On(models.Config.Agent(agent).Triggers.Weekly) {
			return nil
		}
		return every(ctx, models.Store, store.Job("weekly:"+agent), week, func() error {
			graduated, err := knowledge.Graduate(ctx, models, agent)
			r.Proposed = append(r.Proposed, graduated.Proposed...)
			if models.Client.Allowed(agent, distill.Stage) != nil {
				return err
			}
			distilled, distillErr := distillAndReplay(ctx, models, replayer, agent, weeklyRules)
			if distilled.ChangeID != "" {
				r.Proposed = append(r.Proposed, distilled.ChangeID)
			}
			return errors.Join(err, distillErr)
		})
	}
}

// distillAndReplay proposes a prompt that holds an agent's rules, if it has at least so many, and replays it.
func distillAndReplay(ctx context.Context, models consult.Env, replayer replay.Replayer, agent string, least int) (
	distill.Result, error) {
	result, err := distill.Run(ctx, models, agent, least)
	if err != nil || result.ChangeID == "" {
		return result, err
	}
	proposed, err := change.Get(ctx, models.Store, result.ChangeID)
	if err != nil {
		return result, err
	}
	check, err := replayer.Check(ctx, proposed)
	result.Replay = check.Summary
	if errors.Is(err, replay.ErrStopped) { // the prompt is proposed all the same, and the summary has the errors
		return result, nil
	}
	return result, err
}
