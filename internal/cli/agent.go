package cli

import (
	"context"
	"slices"
	"strings"

	"whet/internal/app"
	"whet/internal/store"
	"whet/internal/trace"
)

// agent returns the agent that was named, else the only one. A new name is allowed, and may be a slip, so it gets a note.
func (s *session) agent(ctx context.Context, a *app.App, name string) (string, error) {
	if name == "" {
		return a.SoleAgent(ctx, name)
	}
	known, err := store.Agents(ctx, a.Store)
	if _, configured := a.Config().Agents[name]; err == nil && len(known) > 0 && !configured && !slices.Contains(known, trace.AgentName(name)) {
		s.notes.line("warning: no agent was named %s until now; there are %s", name, trace.Clip(strings.Join(known, ", "), 300))
	}
	return name, err
}
