package app

import (
	"context"
	"slices"

	"whet/internal/improve/distill"
	"whet/internal/improve/evolve"
	"whet/internal/model/consult"
)

// Evolve extracts what is new for each chosen agent or its team, and proposes updates to its state. Results are returned even with an error.
func (a *App) Evolve(ctx context.Context, run ModelRun, maxCalls int) ([]evolve.Result, error) {
	results := []evolve.Result{}
	err := a.consenting(ctx, run, evolve.ExtractStage, func(ctx context.Context, env consult.Env, agent string) error {
		if slices.ContainsFunc(results, func(r evolve.Result) bool { return slices.Contains(r.Agents, agent) }) {
			return nil
		}
		r, err := evolve.Run(ctx, env, agent, maxCalls)
		results = append(results, r)
		return err
	})
	return results, err
}

// Distill proposes, for each chosen agent, a prompt that holds its settled rules.
func (a *App) Distill(ctx context.Context, run ModelRun) ([]distill.Result, error) {
	results := []distill.Result{}
	err := a.consenting(ctx, run, distill.Stage, func(ctx context.Context, env consult.Env, agent string) error {
		r, err := a.Env(run.Progress).Distill(ctx, env, agent, 1)
		if err == nil || r.ChangeID != "" {
			results = append(results, r)
		}
		return err
	})
	return results, err
}
