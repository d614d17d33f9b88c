package app

import (
	"context"
	"errors"

	"whet/internal/diagnose/critic"
	"whet/internal/diagnose/review"
	"whet/internal/model/consult"
	"whet/internal/model/llm"
)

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

// Challenge has a fresh model call argue against a turn's answer.
func (a *App) Challenge(ctx context.Context, run ModelRun, turnID string) (review.Report, error) {
	r, err := review.Challenge(llm.InCycle(ctx), a.consult(run), turnID)
	if errors.Is(err, llm.ErrDryRun) {
		err = nil
	}
	return r, err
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
