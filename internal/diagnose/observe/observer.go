package observe

import (
	"context"
	"errors"
	"strings"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Observer makes notes with each agent's own settings.
type Observer struct {
	Dir    workspace.Dir
	Store  *store.Store
	Config *config.Config
}

func (o Observer) options(agent string) Options {
	agent = trace.AgentName(agent)
	return Options{Agent: agent, Tokens: int(o.Config.Agent(agent).ObservationTokens)}
}

// WriteAll writes observations.md and insights.md for those of the agents that have run.
// tokens, if set, overrides the budget.
func (o Observer) WriteAll(ctx context.Context, agents []string, tokens int) (_ []Notes, err error) {
	all := []Notes{}
	for _, name := range agents {
		options := o.options(name)
		if tokens > 0 {
			options.Tokens = tokens
		}
		notes, writeErr := Write(ctx, o.Dir, o.Store, options)
		err = errors.Join(err, writeErr)
		if notes.Observations+notes.Insights != "" {
			all = append(all, notes)
		}
	}
	return all, err
}

// ForPrompt returns an agent's observations and insights as text for its prompt. Patterns on trial are left out.
func (o Observer) ForPrompt(ctx context.Context, agent string) (string, error) {
	options := o.options(agent)
	options.Blind = true
	notes, err := Read(ctx, o.Store, options)
	return strings.TrimSpace(notes.Observations + "\n" + notes.Insights), err
}
