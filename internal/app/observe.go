package app

import (
	"context"
	"errors"
	"strings"

	"whet/internal/diagnose/observe"
	"whet/internal/trace"
)

func (a *App) observing(agent string) observe.Options {
	agent = trace.AgentName(agent)
	return observe.Options{Agent: agent, Tokens: int(a.Config().Agent(agent).ObservationTokens)}
}

// Observe writes observations.md and insights.md for an agent, or for every agent that has run for "". tokens, if set, overrides the budget.
func (a *App) Observe(ctx context.Context, agent string, tokens int) ([]observe.Notes, error) {
	agents, err := a.agentsNamed(ctx, agent)
	all := []observe.Notes{}
	for _, name := range agents {
		options := a.observing(name)
		if tokens > 0 {
			options.Tokens = tokens
		}
		notes, writeErr := observe.Write(ctx, a.Dir, a.Store, options)
		err = errors.Join(err, writeErr)
		if notes.Observations+notes.Insights != "" {
			all = append(all, notes)
		}
	}
	return all, err
}

// Observations returns an agent's observations and insights as text for its prompt. Patterns on trial are left out.
func (a *App) Observations(ctx context.Context, agent string) (string, error) {
	options := a.observing(agent)
	options.Blind = true
	notes, err := observe.Read(ctx, a.Store, options)
	return strings.TrimSpace(notes.Observations + "\n" + notes.Insights), err
}
