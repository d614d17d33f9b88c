package app

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"whet/internal/diagnose/observe"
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
	answer.Agent, answer.ChangeID = trace.AgentName(answer.Agent), ""
	answer.Text, answer.Gate = strings.TrimSpace(a.Redactor().String(answer.Text)), strings.TrimSpace(a.Redactor().String(answer.Gate))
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
		if err = errors.Join(err, writeErr); notes.Observations+notes.Insights != "" {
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
