package app

import (
	"context"
	"fmt"
	"strings"

	"whet/internal/agent"
	"whet/internal/trace"
)

// Context returns the text for an agent that does not use the proxy. conversation may be "".
func (a *App) Context(ctx context.Context, name, conversation string, to trace.Recipient) (agent.Context, error) {
	name = trace.AgentName(name)
	to.User = a.Redactor().Name(to.User)
	return agent.Give(ctx, a.Store, agent.Ask{
		Agent: name, Conversation: a.Redactor().Name(conversation), Recipient: to, Mode: a.Config().Agent(name).Pin,
	})
}

// briefing is all that a looping agent should read when a run starts: its pinned context, its observations and its pending item.
func (a *App) briefing(ctx context.Context, name, conversation string) (string, error) {
	given, err := a.Context(ctx, name, conversation, trace.Recipient{})
	if err == nil {
		given, err = a.WithObservations(ctx, given)
	}
	if err != nil {
		return "", err
	}
	p, err := a.Pending(ctx, name)
	if p != nil {
		given.Text += fmt.Sprintf("\n\n## Pending\n\nThis has happened %s: %q\nTo say what you did about it: %s",
			trace.Count(p.Signals, "time"), p.Title, p.AnswerWith)
	}
	return strings.TrimSpace(given.Text), err
}

// WithObservations returns a context with the agent's observations after its text. Those are not pinned, and nobody has approved them.
func (a *App) WithObservations(ctx context.Context, given agent.Context) (agent.Context, error) {
	notes, err := a.Observations(ctx, given.Agent)
	given.Text = strings.TrimSpace(given.Text + "\n\n" + notes)
	return given, err
}

// Triggered returns the changes for which m is the occasion in a conversation, each only once.
func (a *App) Triggered(ctx context.Context, name, conversation string, m trace.Message) ([]string, error) {
	m, _ = a.Redactor().Message(m)
	return agent.GiveTriggered(ctx, a.Store, trace.ConversationID(trace.AgentName(name), a.Redactor().Name(conversation)), m)
}

// WriteContext puts an agent's context in a marked block of a file, and keeps it current from then on.
func (a *App) WriteContext(ctx context.Context, name, path string, to trace.Recipient) (agent.Context, error) {
	to.User = a.Redactor().Name(to.User)
	return a.files().KeepBlock(ctx, agent.Block{Agent: trace.AgentName(name), Path: path, To: to})
}
