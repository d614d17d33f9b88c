package app

import (
	"context"

	"whet/internal/agent"
	"whet/internal/trace"
)

// Context returns the text for an agent that does not use the proxy. conversation may be "".
func (a *App) Context(ctx context.Context, name, conversation string, to trace.Recipient) (agent.Context, error) {
	name, to.User = trace.AgentName(name), a.Redactor().Name(to.User)
	return agent.Give(ctx, a.Store, agent.Ask{
		Agent: name, Conversation: a.Redactor().Name(conversation), Recipient: to, Mode: a.Config().Agent(name).Pin,
	})
}
