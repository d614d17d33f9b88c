package hone_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"

	"whet/internal/improve/hone"
	"whet/internal/trace"
	"whet/internal/whettest/fixture"
)

// bench has sixty tasks. A third pass, "one" and "two" each fix another third, and "harm" breaks them all.
type bench struct {
	runs  map[string]int // by the latest rule
	tasks map[string]bool
}

func (b *bench) honer(budget int, rules ...string) hone.Honer {
	b.runs, b.tasks = map[string]int{}, map[string]bool{}
	h := hone.Honer{Budget: budget, Jobs: 1, Say: func(string) {}, Progress: func(string) {}}
	for i := range 60 {
		h.Tasks = append(h.Tasks, trace.Task{Name: strconv.Itoa(i), Line: strconv.Itoa(i)})
	}
	h.Runner = func(_ context.Context, v trace.Version, t trace.Task) (trace.Run, error) {
		has := []string{"none"}
		for _, e := range v.Entries {
			has = append(has, e.Text)
		}
		b.runs[has[len(has)-1]]++
		b.tasks[t.Name] = true
		n, err := strconv.Atoi(t.Line)
		passed := slices.Contains(has, []string{"none", "one", "two"}[n%3]) && !slices.Contains(has, "harm")
		return trace.Run{Task: t.Name, Outcome: new(map[bool]float64{true: 1}[passed])}, err
	}
	h.Suggest = func(context.Context, hone.Evidence) (all []trace.Change, _ error) {
		for _, text := range rules {
			all = append(all, trace.Change{Kind: trace.ChangeRule, Text: text})
		}
		return all, nil
	}
	return h
}

func TestWhatHelpsIsKeptAndWhatLosesIsDroppedEarly(t *testing.T) {
	var b bench
	found := fixture.Must(b.honer(0, "harm", "idle", "one", "two").Search(t.Context()))(t)
	var kept []string
	for _, c := range found.Changes() {
		kept = append(kept, c.Text)
	}
	if slices.Sort(kept); !slices.Equal(kept, []string{"one", "two"}) || b.runs["harm"] > 8 || b.runs["idle"] > 24 {
		t.Errorf("kept %v after runs %v", kept, b.runs)
	}
	if len(found.HeldOut) != 20 || slices.ContainsFunc(found.HeldOut, func(t trace.Task) bool { return b.tasks[t.Name] }) {
		t.Errorf("ran %v, and set aside %v", b.tasks, found.HeldOut)
	}
}

func TestTheBudgetHoldsTheProofToo(t *testing.T) {
	for budget := 120; budget < 500; budget += 17 {
		found := fixture.Must(new(bench).honer(budget, "a", "b", "c", "one", "d", "two", "e").Search(t.Context()))(t)
		if used := found.Runs + 2*found.Times*len(found.HeldOut); used > budget {
			t.Errorf("%d runs on a budget of %d", used, budget)
		}
	}
	if _, err := new(bench).honer(119, "one").Search(t.Context()); !errors.Is(err, trace.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
