package app

import (
	"context"
	"fmt"
	"strings"

	"whet/internal/improve/gate"
	"whet/internal/improve/promote"
	"whet/internal/shell"
	"whet/internal/store"
	"whet/internal/trace"
)

// Gates runs an agent's approved gates in folder, or in the current one for "". A gate that fails is a result, and no error.
func (a *App) Gates(ctx context.Context, agent, folder string) ([]gate.Result, error) {
	return gate.Runner{Dir: a.Dir, Store: a.Store, Redactor: a.Redactor()}.Run(ctx, trace.AgentName(agent), folder)
}

// Pending returns the pattern that an agent should deal with next, or nil, and brings its pending.json up to date.
func (a *App) Pending(ctx context.Context, agent string) (*promote.Pending, error) {
	return promote.Publish(ctx, a.Dir, a.Store, trace.AgentName(agent))
}

// AnswerPending records what an agent did about what is pending, and proposes the gate that comes with the answer.
func (a *App) AnswerPending(ctx context.Context, answer promote.Answer) (promote.Answer, error) {
	answer.Agent = trace.AgentName(answer.Agent)
	answer.ChangeID = ""
	answer.Text = strings.TrimSpace(a.Redactor().String(answer.Text))
	answer.Gate = strings.TrimSpace(a.Redactor().String(answer.Gate))
	switch {
	case answer.Text == "" && answer.Gate == "":
		return answer, fmt.Errorf("%w: the answer is empty; say what was done, or give a gate", ErrInvalid)
	case trace.Printable(answer.Gate) != strings.ReplaceAll(answer.Gate, "\r\n", "\n"):
		return answer, fmt.Errorf("%w: the gate has control characters, which a person could not read before approving it; remove them", ErrInvalid)
	}
	if err := checkGate(ctx, answer.Gate); err != nil {
		return answer, err
	}
	err := a.Store.Update(ctx, func(tx *store.Tx) (err error) {
		answer, err = promote.Record(ctx, tx, answer)
		return err
	})
	if err == nil {
		_, err = a.Pending(ctx, answer.Agent)
	}
	return answer, err
}

// checkGate refuses a script that could only ever fail.
func checkGate(ctx context.Context, script string) error {
	if script == "" {
		return nil
	}
	if err := shell.Check(ctx, script); err != nil {
		return fmt.Errorf("%w: the gate is not valid for sh, so nothing was recorded: %w", ErrInvalid, err)
	}
	return nil
}
