package cli

import (
	"context"
	"strings"

	"whet/internal/app"
	"whet/internal/trace"
)

// agent returns the agent that was named, else the only one. A new name is allowed, and may be a slip, so it gets a note.
func (s *session) agent(ctx context.Context, a *app.App, name string) (string, error) {
	if name == "" {
		return a.Read().SoleAgent(ctx, name)
	}
	isNew, others, err := a.Read().IsNewAgent(ctx, name)
	if isNew {
		s.notes.line("warning: no agent was named %s until now; there are %s", name, trace.Clip(strings.Join(others, ", "), 300))
	}
	return name, err
}
