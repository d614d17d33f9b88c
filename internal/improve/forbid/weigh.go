package forbid

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"whet/internal/detect/backtest"
	"whet/internal/detect/check"
	"whet/internal/store"
	"whet/internal/trace"
)

// stakes is what a check would have stopped. Repeats of a task count once, since they are one piece of evidence.
type stakes struct {
	// failed has the tasks with a breach in a failed conversation.
	failed map[string]bool
	// harmed has a breach from each task that passed with it. A call that was refused anyway harms nothing.
	harmed []harm
}

type harm struct {
	task, call, result string
	turns              []trace.Turn
}

// objection says what speaks against the check, or "". Outcomes are noisy and the check only watches, so one that the
// model stands by needs only to hit twice as many failed tasks.
func (s stakes) objection(final bool) string {
	if len(s.harmed) == 0 || final && len(s.harmed) <= max(1, len(s.failed)/2) {
		return ""
	}
	return fmt.Sprintf("it would have stopped %s that passed, and %d that failed",
		trace.Count(len(s.harmed), "task"), len(s.failed))
}

// weigh reads the conversations that a draft's backtest hit.
func weigh(ctx context.Context, q store.Querier, agent string, d Draft) (stakes, error) {
	s := stakes{failed: map[string]bool{}}
	p, err := check.Compile(d.Check)
	if err != nil || d.Backtest.Passed == 0 {
		return s, err
	}
	hit, err := backtest.Scope{Agent: agent, IDs: slices.Collect(maps.Keys(d.Backtest.Hit))}.Conversations(ctx, q)
	if err != nil {
		return s, err
	}
	want := backtest.Needs(p)
	want.Results = true
	err = backtest.Each(ctx, q, hit, want, func(c *trace.Conversation) error {
		task := cmp.Or(c.Task, c.ID)
		switch d.Backtest.Hit[c.ID].Outcome {
		case backtest.Failed:
			s.failed[task] = true
		case backtest.Passed:
			h, found := firstHarm(p, c)
			if h.task = task; found && !slices.ContainsFunc(s.harmed, func(h harm) bool { return h.task == task }) {
				s.harmed = append(s.harmed, h)
			}
		}
		return nil
	})
	return s, err
}

func firstHarm(p *check.Program, c *trace.Conversation) (h harm, found bool) {
	const quoted = 500
	for act := range check.Acts(c) {
		t := act.ToolCall
		if t != nil && (t.IsError || t.Blocked) {
			continue
		}
		if breached, _ := p.Breached(&act.Input); breached { // the backtest has counted the errors
			if t != nil {
				h.result = trace.Clip(t.Result, quoted)
			}
			h.call, h.turns = trace.Clip(act.Evidence(), quoted), c.Turns
			return h, true
		}
	}
	return h, false
}
