package promote

import (
	"context"
	"fmt"
	"strings"

	"whet/internal/improve/gate"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Desk is where an agent finds what is pending for it, and answers.
type Desk struct {
	Dir      workspace.Dir
	Store    *store.Store
	Redactor *redact.Redactor
}

// Pending returns the pattern that an agent should deal with next, or nil, and brings its pending.json up to date.
func (d Desk) Pending(ctx context.Context, agent string) (*Pending, error) {
	return Publish(ctx, d.Dir, d.Store, trace.AgentName(agent))
}

// Reminder is Pending as text for the agent's prompt, or "".
func (d Desk) Reminder(ctx context.Context, agent string) (string, error) {
	p, err := d.Pending(ctx, agent)
	if p == nil {
		return "", err
	}
	return fmt.Sprintf("## Pending\n\nThis has happened %s: %q\nTo say what you did about it: %s",
		trace.Count(p.Signals, "time"), p.Title, p.AnswerWith), err
}

// Answer records what an agent did about what is pending, and proposes the gate that comes with the answer.
func (d Desk) Answer(ctx context.Context, answer Answer) (Answer, error) {
	answer.Agent = trace.AgentName(answer.Agent)
	answer.ChangeID = ""
	answer.Text = strings.TrimSpace(d.Redactor.String(answer.Text))
	answer.Gate = strings.TrimSpace(d.Redactor.String(answer.Gate))
	switch {
	case answer.Text == "" && answer.Gate == "":
		return answer, fmt.Errorf("%w: the answer is empty; say what was done, or give a gate", trace.ErrInvalid)
	case trace.Printable(answer.Gate) != strings.ReplaceAll(answer.Gate, "\r\n", "\n"):
		return answer, fmt.Errorf("%w: the gate has control characters, "+
			"which a person could not read before approving it; remove them", trace.ErrInvalid)
	}
	if err := gate.Validate(ctx, answer.Gate); err != nil {
		return answer, err
	}
	err := d.Store.Update(ctx, func(tx *store.Tx) (err error) {
		answer, err = Record(ctx, tx, answer)
		return err
	})
	if err == nil {
		_, err = d.Pending(ctx, answer.Agent)
	}
	return answer, err
}
