package app

import (
	"context"
	"errors"
	"slices"

	"whet/internal/change"
	"whet/internal/consult"
	"whet/internal/improve/distill"
	"whet/internal/improve/evolve"
	"whet/internal/improve/knowledge"
	"whet/internal/store"
	"whet/internal/trace"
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

// Graduate proposes stems for each chosen agent's new curations.
func (a *App) Graduate(ctx context.Context, run ModelRun) ([]knowledge.Graduation, error) {
	results := []knowledge.Graduation{}
	err := a.forEach(ctx, run, func(ctx context.Context, env consult.Env, agent string) error {
		g, err := knowledge.Graduate(ctx, env, agent)
		results = append(results, g)
		return err
	})
	return results, err
}

// Knowledge says how the stems of an agent, a team or, for "", every agent meet the latest questions.
func (a *App) Knowledge(ctx context.Context, name string) ([]knowledge.Survey, error) {
	surveys := []knowledge.Survey{}
	err := a.forEach(ctx, ModelRun{Agent: name}, func(ctx context.Context, _ consult.Env, agent string) error {
		s, err := knowledge.Look(ctx, a.Store, agent)
		surveys = append(surveys, s)
		return err
	})
	return surveys, err
}

// DescribeStems proposes better descriptions for the stems that never match, and returns the changes' ids.
func (a *App) DescribeStems(ctx context.Context, name string) ([]string, error) {
	ids := []string{}
	err := a.forEach(ctx, ModelRun{Agent: name}, func(ctx context.Context, env consult.Env, agent string) error {
		proposed, err := knowledge.Describe(ctx, env, agent)
		ids = append(ids, proposed...)
		return err
	})
	return ids, err
}

// AddKnowledge applies the files at path as stems.
func (a *App) AddKnowledge(ctx context.Context, agent, path string) (knowledge.Indexed, error) {
	in, err := knowledge.Add(ctx, a.consult(ModelRun{}), trace.AgentName(agent), path)
	return in, errors.Join(err, a.syncFiles(ctx))
}

// KnowledgePatch returns the approved edits to an agent's stems as a patch.
func (a *App) KnowledgePatch(ctx context.Context, agent string) (string, error) {
	if _, err := a.chosen(ctx, agent); err != nil {
		return "", err
	}
	return knowledge.Patch(ctx, a.Store, trace.AgentName(agent))
}

// SetAudience changes whom a proposed change is for.
func (a *App) SetAudience(ctx context.Context, id string, audience trace.Audience) error {
	return a.Store.Update(ctx, func(tx *store.Tx) error { return change.SetAudience(ctx, tx, id, audience) })
}
