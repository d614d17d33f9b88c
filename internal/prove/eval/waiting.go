package eval

import (
	"context"
	"errors"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Waiting evaluates each of an agent's proposals whose present text has no finished eval.
func (ev Evaluator) Waiting(ctx context.Context, agent string, b Bench) error {
	// The lock also stops the operator's command, should it run a cycle of its own.
	unlock, err := ev.Dir.TryLock("evals")
	if errors.Is(err, workspace.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	waiting, err := change.List(ctx, ev.Store, change.Filter{Agent: agent, Status: trace.ChangeProposed})
	for _, c := range waiting {
		done, err := store.Value[bool](ctx, ev.Store, `SELECT EXISTS (SELECT 1 FROM eval_change JOIN eval ON id = eval_id
			WHERE change_id = ?1 AND text = ?2 AND finished_at IS NOT NULL
				AND result ->> '$.held_back.errors' < result ->> 'pairs')
			OR (SELECT status FROM change WHERE id = ?1) <> 'proposed'`, c.ID, trace.HashID(c.Text))
		if err != nil {
			return err
		} else if done {
			continue
		}
		own, err := OfChange(ctx, ev.Store, agent, c.ID)
		if errors.Is(err, trace.ErrInvalid) || errors.Is(err, change.ErrRefused) { // no eval can test it
			continue
		} else if err != nil {
			return err
		}
		own.StopEarly = true
		if _, err := ev.Run(ctx, b.On(own)); err != nil && !errors.Is(err, workspace.ErrLocked) {
			return err
		}
	}
	return err
}
