package app

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"whet/internal/capture/logs"
	"whet/internal/store"
	"whet/internal/trace"
)

// Agents lists those that have been seen or are configured.
func (a *App) Agents(ctx context.Context) ([]string, error) { return a.Env(nil).Agents(ctx) }

// IsNewAgent reports whether a name is neither seen nor configured though others are seen, and returns those others.
func (a *App) IsNewAgent(ctx context.Context, name string) (isNew bool, others []string, err error) {
	seen, err := store.Agents(ctx, a.Store)
	_, configured := a.Config().Agents[name]
	return len(seen) > 0 && !configured && !slices.Contains(seen, trace.AgentName(name)), seen, err
}

// SoleAgent returns name, or if that is empty the workspace's only agent.
func (a *App) SoleAgent(ctx context.Context, name string) (string, error) {
	if name != "" {
		return name, nil
	}
	agents, err := store.Agents(ctx, a.Store)
	if err == nil && len(agents) == 0 {
		agents, err = a.Agents(ctx) // one may be configured, and not have run yet
	}
	switch {
	case err != nil:
		return "", err
	case len(agents) == 0:
		return "", fmt.Errorf("%w: name the agent with --agent", ErrInvalid)
	case len(agents) > 1:
		return "", fmt.Errorf("%w: name the agent with --agent; there are %s", ErrInvalid, strings.Join(agents, ", "))
	}
	return agents[0], nil
}

// agentsNamed returns the one agent, or all of them for "".
func (a *App) agentsNamed(ctx context.Context, agent string) ([]string, error) {
	if agent != "" {
		return []string{trace.AgentName(agent)}, nil
	}
	return a.Agents(ctx)
}

// chosen returns an agent, the members of a team, or every agent for "".
func (a *App) chosen(ctx context.Context, name string) ([]string, error) {
	agents, err := a.Agents(ctx)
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

// AgentHere returns the agent of the project around folder, else the workspace's only one, else a new one for that project.
func (a *App) AgentHere(ctx context.Context, folder string) (string, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	if name, err := logs.KnownProject(ctx, a.Store, folder); name != "" || err != nil {
		return name, err
	}
	if agents, err := store.Agents(ctx, a.Store); err != nil || len(agents) > 0 {
		return a.SoleAgent(ctx, "")
	}
	return logs.ProjectAgent(ctx, a.Store, a.Config(), "", folder)
}
