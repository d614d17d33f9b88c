package app

import (
	"context"
	"errors"

	"whet/internal/improve/knowledge"
	"whet/internal/model/consult"
	"whet/internal/trace"
)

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
	return in, errors.Join(err, a.SyncFiles(ctx))
}

// KnowledgePatch returns the approved edits to an agent's stems as a patch.
func (a *App) KnowledgePatch(ctx context.Context, agent string) (string, error) {
	if _, err := a.Read().Chosen(ctx, agent); err != nil {
		return "", err
	}
	return knowledge.Patch(ctx, a.Store, trace.AgentName(agent))
}
