// Package hone runs the whole loop on the operator's tasks: it runs them, explains the failures, tries remedies, keeps
// what helps, and then proves the result on tasks that it set aside at the start.
package hone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"whet/internal/trace"
)

// Stage is the author of the changes, and the name in the ledger and under `stage_models`.
const Stage = "hone"

const (
	// heldOutShare is one in how many tasks are set aside.
	heldOutShare = 3
	leastTasks   = 6
	// runsPerTask is the default budget.
	runsPerTask = 12
)

// Honer hones one agent. It stores nothing itself.
type Honer struct {
	// Base is the agent as it is now.
	Base  trace.Version
	Tasks []trace.Task
	// Budget is how many runs it may make, the final proof included. The default is twelve for each task.
	Budget int
	Jobs   int
	Runner trace.Runner
	// Suggest returns changes worth trying, the likeliest first. It must look at no conversation but those it is given.
	Suggest func(context.Context, Evidence) ([]trace.Change, error)
	// Say hears what has been decided, and Progress what is going on.
	Say, Progress func(text string)
}

// Evidence is all that suggestions may be drawn from.
type Evidence struct {
	// Version is the agent with what has been kept so far, and Latest its runs.
	Version trace.Version
	Latest  []trace.Run
	Tried   []Attempt
}

// Attempt is a candidate, with how it did on the tasks that it was drawn from. Having been picked for doing well
// there, a kept one looks better than it is.
type Attempt struct {
	Change trace.Change `json:"-"`
	Kind   string       `json:"kind"`
	Text   string       `json:"text"`
	Tasks  int          `json:"tasks"`
	// Gain is the sum over those tasks of its outcome less the agent's without it.
	Gain float64 `json:"gain"`
	Kept bool    `json:"kept"`

	sources []string // the conversations that it was drawn from
}

// Found is the end of a search.
type Found struct {
	// Version is Base with the changes that were kept.
	Version trace.Version
	Tried   []Attempt
	Runs    int
	// HeldOut are the tasks that have not been run, and Times how often the budget lets each run in each arm.
	HeldOut []trace.Task
	Times   int
	// Stopped says why the search ended.
	Stopped string
}

// Kept returns the attempts that helped, in the order in which they were added.
func (f Found) Kept() []Attempt {
	return slices.DeleteFunc(slices.Clone(f.Tried), func(a Attempt) bool { return !a.Kept })
}

// split sets a third of the tasks aside. That goes by a hash of their names, so honing again shows diagnosis the same
// ones, and the repeats of a task stay together.
func split(tasks []trace.Task) (training, heldOut []trace.Task, err error) {
	var names []string
	for _, t := range tasks {
		names = append(names, trace.HashID(t.Name))
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) < leastTasks {
		return nil, nil, fmt.Errorf("%w: honing needs at least %d different tasks, since a third are set aside, "+
			"and there are %d; forty or more can give a verdict", trace.ErrInvalid, leastTasks, len(names))
	}
	for _, t := range tasks {
		if trace.HashID(t.Name) < names[len(names)/heldOutShare] {
			heldOut = append(heldOut, t)
		} else {
			training = append(training, t)
		}
	}
	return training, heldOut, nil
}

// search is a Honer at work.
type search struct {
	Honer
	Evidence
	training []trace.Task
	// left is the runs that it may still make, and without each training task's mean outcome under Version.
	left, made int
	without    []float64
	// runnersUp helped in the last round, but less than its winner.
	runnersUp []Attempt
}

// Search goes round until nothing fails, nothing is left to try, or only the proof's runs are left of the budget.
func (h Honer) Search(ctx context.Context) (f Found, err error) {
	s := &search{Honer: h, Evidence: Evidence{Version: h.Base}}
	if s.training, f.HeldOut, err = split(h.Tasks); err != nil {
		return f, err
	}
	budget := cmp.Or(h.Budget, runsPerTask*len(h.Tasks))
	if least := 2*len(s.training) + 2*len(f.HeldOut); budget < least {
		return f, fmt.Errorf("%w: a budget of %d cannot try one remedy on these tasks and prove it; give at least %d",
			trace.ErrInvalid, budget, least)
	}
	f.Times = min(max(budget/4/(2*len(f.HeldOut)), 1), 3)
	s.left = budget - 2*f.Times*len(f.HeldOut)
	h.Say(fmt.Sprintf("Set %s aside. Up to %s go to the other %d.", trace.Count(len(f.HeldOut), "task"),
		trace.Count(s.left, "run"), len(s.training)))
	err = s.measure(ctx)
	for round := 1; err == nil && f.Stopped == ""; round++ {
		f.Stopped, err = s.round(ctx, round)
	}
	f.Version, f.Tried, f.Runs = s.Version, slices.Concat(s.Tried, s.runnersUp), s.made
	return f, err
}

// measure runs the agent as it is. A second pass gives failed runs passed ones to be contrasted with.
func (s *search) measure(ctx context.Context) error {
	s.without = make([]float64, len(s.training))
	passes := 1
	if s.left >= 6*len(s.training) {
		passes = 2
	}
	for range passes {
		runs, err := s.run(ctx, "the agent as it is", slices.Repeat([]trace.Version{s.Version}, len(s.training)), s.training)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(runs, func(r trace.Run) bool { return r.Outcome != nil }) {
			return errors.New("the command gave no outcome in any run: " + runs[0].Error)
		}
		for i, r := range runs {
			s.without[i] += r.Score() / float64(passes)
		}
		s.Latest = append(s.Latest, runs...)
	}
	return nil
}

// round returns why the search should stop, or "".
func (s *search) round(ctx context.Context, n int) (stop string, err error) {
	failing := len(slices.DeleteFunc(slices.Clone(s.without), func(outcome float64) bool { return outcome == 1 }))
	switch {
	case failing == 0:
		return "every task that it may look at passes", nil
	case s.left < len(s.training):
		return "the budget is used up", nil
	}
	s.Progress("explaining the failures")
	suggested, err := s.Suggest(ctx, s.Evidence)
	if err != nil {
		return "", err
	}
	entrants := s.enter(suggested)
	if len(entrants) == 0 {
		return "nothing is left to try", nil
	}
	s.Say(fmt.Sprintf("Round %d: %d of %s fall short. Trying %s.", n, failing, trace.Count(len(s.training), "task"),
		trace.Count(len(entrants), "candidate")))
	return "", s.race(ctx, entrants)
}

// run makes one run of each version on the task beside it.
func (s *search) run(ctx context.Context, what string, versions []trace.Version, tasks []trace.Task) (
	[]trace.Run, error) {
	runs := make([]trace.Run, len(tasks))
	group, stopped := errgroup.WithContext(ctx)
	group.SetLimit(max(s.Jobs, 1))
	for i := 0; i < len(tasks) && stopped.Err() == nil; i++ {
		s.Progress(fmt.Sprintf("running %s: %d of %d, with %s left", what, i+1, len(tasks), trace.Count(s.left-i, "run")))
		group.Go(func() (err error) {
			runs[i], err = s.Runner(stopped, versions[i], tasks[i])
			return err
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	s.left, s.made = s.left-len(runs), s.made+len(runs)
	return runs, nil
}
