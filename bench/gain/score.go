package main

import (
	"fmt"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"whet/internal/prove/eval"
	"whet/internal/trace"
)

// arm is a run of each task, and the model calls that they took.
type arm struct {
	runs  []trace.Run
	calls int64
}

func (m *model) score(tasks []task, agent func(task) gjson.Result) arm {
	a, before := arm{runs: make([]trace.Run, len(tasks))}, m.calls.Load()
	var group errgroup.Group
	group.SetLimit(4)
	for i, t := range tasks {
		group.Go(func() error {
			if a.runs[i].Outcome = new(0.0); t.passes(agent(t)) {
				*a.runs[i].Outcome = 1
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	a.calls = m.calls.Load() - before
	return a
}

// print gives the interval that `whet eval` would.
func (a arm) print(name string, plain arm) {
	pairings := make([]eval.Pairing, len(a.runs))
	for i := range a.runs {
		pairings[i] = eval.Pairing{Treated: a.runs[i : i+1], HeldBack: plain.runs[i : i+1]}
	}
	r := eval.Sum(pairings)
	fixed, broken := eval.Turnabouts(pairings)
	fmt.Printf("| %s | %.0f of %d | %+.0f (%+.0f to %+.0f) | %d | %d | %d |\n", name, *r.Treated.Outcome*float64(r.Tasks),
		r.Tasks, 100**r.Effect, 100**r.Low, 100**r.High, len(fixed), len(broken), a.calls)
}
