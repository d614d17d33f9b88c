package eval

import (
	"fmt"
	"slices"

	"whet/internal/prove/junit"
	"whet/internal/prove/trial"
	"whet/internal/trace"
)

// JUnit has a case for the verdict, and one for each task. A broken task fails only where the verdict is harm:
// an agent that is not deterministic breaks a few tasks with any change.
func (e Eval) JUnit() junit.Suite {
	verdict := junit.Case{Class: e.Agent, Name: e.Subject, Out: e.Summary}
	if e.Verdict == trial.Harmful || e.FinishedAt.IsZero() {
		verdict.Failure = &junit.Message{Text: e.Summary}
	}
	suite := junit.Suite{Name: "whet eval", Cases: []junit.Case{verdict}}
	for _, p := range e.Pairings {
		c := junit.Case{Class: e.Agent, Name: "task " + p.Treated[0].Task, Out: fmt.Sprintf(
			"%.2f with the change, %.2f without", mean(p.Treated, trace.Run.Score), mean(p.HeldBack, trace.Run.Score))}
		broken := slices.ContainsFunc(e.Broken, func(t Turnabout) bool { return t.Task == p.Treated[0].Task })
		runs := slices.Concat(p.Treated, p.HeldBack)
		switch i := slices.IndexFunc(runs, func(r trace.Run) bool { return r.Outcome == nil }); {
		case i >= 0:
			c.Error = &junit.Message{Text: runs[i].Error}
		case broken && e.Verdict == trial.Harmful:
			c.Failure = &junit.Message{Text: "broken: " + c.Out}
		case broken:
			c.Skipped = &junit.Message{Text: "broken, perhaps by chance: " + c.Out}
		}
		suite.Cases = append(suite.Cases, c)
	}
	return suite
}
