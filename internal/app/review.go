package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"whet/internal/consult"
	"whet/internal/cycle"
	"whet/internal/diagnose/critic"
	"whet/internal/diagnose/review"
	"whet/internal/llm"
	"whet/internal/store"
	"whet/internal/trace"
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
	agents, err := a.chosen(ctx, run.Agent)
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

func (a *App) chosen(ctx context.Context, name string) ([]string, error) {
	agents, err := a.Env(nil).Agents(ctx)
	members, isTeam := a.Config().Teams[name]
	switch {
	case err != nil || name == "":
		return agents, err
	case slices.Contains(agents, trace.AgentName(name)):
		return []string{trace.AgentName(name)}, nil
	case isTeam:
		return members, nil
	}
	return nil, fmt.Errorf("agent or team %q %w; `whet status` lists the agents", name, store.ErrNotFound)
}

// Review writes a report of the given kind for each chosen agent that has something new. Reports are returned even with an error.
func (a *App) Review(ctx context.Context, run ModelRun, kind string, o review.Options) ([]review.Report, error) {
	reports := []review.Report{}
	err := a.forEach(ctx, run, func(ctx context.Context, env consult.Env, agent string) (err error) {
		var r review.Report
		switch kind {
		case review.KindWarnings:
			r, err = review.Warnings(ctx, env, agent)
		case review.KindFollowUps:
			r, err = review.FollowUps(ctx, env, agent)
		default:
			r, err = review.Run(ctx, env, agent, o)
		}
		if r.Turns > 0 {
			reports = append(reports, r)
		}
		return err
	})
	return reports, err
}

// Challenge has a fresh model call argue against a turn's answer, and returns the id of its report.
func (a *App) Challenge(ctx context.Context, turnID string) (reviewID string, err error) {
	r, err := a.ChallengeReport(ctx, ModelRun{}, turnID)
	return r.ID, err
}

// ChallengeReport is Challenge, returning the report itself.
func (a *App) ChallengeReport(ctx context.Context, run ModelRun, turnID string) (review.Report, error) {
	r, err := review.Challenge(llm.InCycle(ctx), a.consult(run), turnID)
	if errors.Is(err, llm.ErrDryRun) {
		err = nil
	}
	return r, err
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

// Criticise has the critic read up to limit unread conversations of each chosen agent, those with the most signals first.
func (a *App) Criticise(ctx context.Context, run ModelRun, limit int) ([]critic.Result, error) {
	all := []critic.Result{}
	err := a.consenting(ctx, run, critic.Stage, func(ctx context.Context, env consult.Env, agent string) error {
		results, err := a.Env(run.Progress).Criticise(ctx, env, agent, critic.Wanted{Turns: 1, Limit: limit})
		all = append(all, results...)
		return err
	})
	return all, err
}
