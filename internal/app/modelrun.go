package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"whet/internal/cycle"
	"whet/internal/model/consult"
	"whet/internal/model/llm"
)

// ModelRun says whom a model stage is run for, and how.
type ModelRun struct {
	// Agent names an agent or a team. Empty means every agent.
	Agent string
	// Plan, if set, makes it a dry run, and receives the calls.
	Plan     *llm.Plan
	Progress func(string)
}

// forEach brings signals up to date, and runs a model stage for each chosen agent. One agent's failure does not stop the others.
func (a *App) forEach(ctx context.Context, run ModelRun, stage func(context.Context, consult.Env, string) error) error {
	agents, err := a.Read().Chosen(ctx, run.Agent)
	if err != nil {
		return err
	}
	env := a.Env(run.Progress)
	if _, err := cycle.Run(ctx, env, cycle.Detection); err != nil {
		return err
	}
	ctx = llm.InCycle(ctx)
	var errs []error
	for _, name := range agents {
		if err := stage(ctx, a.consult(run), name); err != nil && !errors.Is(err, llm.ErrDryRun) {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	return cmp.Or(ctx.Err(), errors.Join(append(errs, env.Settle(ctx))...))
}

func (a *App) consult(run ModelRun) consult.Env {
	env := a.Env(run.Progress).Consult()
	if run.Plan != nil {
		env.Client = env.Client.DryRun(run.Plan)
	}
	return env
}

// consenting wraps a stage that cannot work without a model. It is an error only if no chosen agent may call one.
func (a *App) consenting(ctx context.Context, run ModelRun, stage string, do func(context.Context, consult.Env, string) error) error {
	var (
		refusal error
		ran     bool
	)
	err := a.forEach(ctx, run, func(ctx context.Context, env consult.Env, agent string) error {
		if err := env.Client.Allowed(agent, stage); err != nil {
			refusal = err
			return nil
		}
		ran = true
		return do(ctx, env, agent)
	})
	if !ran {
		return cmp.Or(err, refusal)
	}
	return err
}
