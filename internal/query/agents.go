package query

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"whet/internal/agent"
	"whet/internal/capture/logs"
	"whet/internal/store"
	"whet/internal/trace"
)

// Agents lists those that have been seen or are configured.
func (q Reader) Agents(ctx context.Context) ([]string, error) {
	return agent.Names(ctx, q.Store, q.Config)
}

// IsNewAgent reports whether a name is neither seen nor configured though others are seen, and returns those others.
func (q Reader) IsNewAgent(ctx context.Context, name string) (isNew bool, others []string, err error) {
	seen, err := store.Agents(ctx, q.Store)
	_, configured := q.Config.Agents[name]
	return len(seen) > 0 && !configured && !slices.Contains(seen, trace.AgentName(name)), seen, err
}

// SoleAgent returns name, or if that is empty the workspace's only agent.
func (q Reader) SoleAgent(ctx context.Context, name string) (string, error) {
	if name != "" {
		return name, nil
	}
	agents, err := store.Agents(ctx, q.Store)
	if err == nil && len(agents) == 0 {
		agents, err = q.Agents(ctx) // one may be configured, and not have run yet
	}
	switch {
	case err != nil:
		return "", err
	case len(agents) == 0:
		return "", fmt.Errorf("%w: name the agent with --agent", trace.ErrInvalid)
	case len(agents) > 1:
		return "", fmt.Errorf("%w: name the agent with --agent; there are %s", trace.ErrInvalid,
			strings.Join(agents, ", "))
	}
	return agents[0], nil
}

// AgentsNamed returns the one agent, or all of them for "".
func (q Reader) AgentsNamed(ctx context.Context, agent string) ([]string, error) {
	if agent != "" {
		return []string{trace.AgentName(agent)}, nil
	}
	return q.Agents(ctx)
}

// Chosen returns an agent, the members of a team, or every agent for "".
func (q Reader) Chosen(ctx context.Context, name string) ([]string, error) {
	agents, err := q.Agents(ctx)
	members, isTeam := q.Config.Teams[name]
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

// AgentHere returns the agent of the project around folder, else the workspace's only one, else a new one for that
// project.
func (q Reader) AgentHere(ctx context.Context, folder string) (string, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	if name, err := logs.KnownProject(ctx, q.Store, folder); name != "" || err != nil {
		return name, err
	}
	if agents, err := store.Agents(ctx, q.Store); err != nil || len(agents) > 0 {
		return q.SoleAgent(ctx, "")
	}
	return logs.ProjectAgent(ctx, q.Store, q.Config, "", folder)
}
