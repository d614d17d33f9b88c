package cycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"whet/internal/prove/eval"
)

// Evals is the stage that runs the operator's tasks. It can take hours, so it holds no lane's lock.
var Evals = Lane{stages: func(c Cycle) []stage { return []stage{{"evals", c.evaluateWaiting}} }}

// evaluateWaiting evaluates the proposals of each agent that has the `eval` setting.
func (c Cycle) evaluateWaiting(ctx context.Context, _ *Report) (err error) {
	for _, name := range slices.Sorted(maps.Keys(c.Config.Agents)) {
		setting := c.Config.Agents[name].Eval
		if setting == nil || c.Harness == nil {
			continue
		}
		failure := c.Pauses.try("evals "+name, func() error {
			bench, err := eval.Bench{}.Open(c.Dir, setting, c.Files.Redactor.Name)
			if err != nil {
				return err
			}
			return eval.Evaluator{Dir: c.Dir, Store: c.Store, Runner: c.Harness(bench.Job), Jobs: bench.Jobs,
				Progress: func(p eval.Progress) { c.Progress("evaluating a proposal " + p.String()) },
			}.Waiting(ctx, name, bench)
		})
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("agent %s: %w", name, failure))
		}
	}
	return err
}
