package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"whet/bench/internal/rig"
	"whet/internal/improve/hone"
	"whet/internal/prove/eval"
	"whet/internal/prove/trial"
	"whet/internal/trace"
)

// world is a population of tasks. A task's log-odds of passing are normal, and a change adds to them.
type world struct {
	// spread is their standard deviation: at 0 all tasks are alike, and at 5 most nearly always pass or always fail.
	spread float64
	// without and with are the shares of all runs that pass.
	without, with float64
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// centre returns the mean log-odds at which a share of all runs pass.
func (w world) centre(share float64) float64 {
	const points = 400
	low, high := -30.0, 30.0
	for range 40 {
		middle, passing := (low+high)/2, 0.0
		for i := range points {
			passing += logistic(middle+w.spread*math.Sqrt2*math.Erfinv((2*float64(i)+1)/points-1)) / points
		}
		if passing < share {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

func attempt(random *rand.Rand, logOdds float64) trace.Run {
	if random.Float64() < logistic(logOdds) {
		return trace.Run{Outcome: new(1.0)}
	}
	return trace.Run{Outcome: new(0.0)}
}

// evals runs n of them, each on up to so many tasks, with a look after every task.
// It returns, by verdict, after how many runs each came to it.
func (w world) evals(n, tasks, times int) map[trial.Verdict][]int {
	without, with, at := w.centre(w.without), w.centre(w.with), map[trial.Verdict][]int{}
	for seed := range uint64(n) {
		random := rand.New(rand.NewPCG(seed, 1))
		var pairings []eval.Pairing
		for range tasks {
			var p eval.Pairing
			own := w.spread * random.NormFloat64()
			for range times {
				p.Treated = append(p.Treated, attempt(random, own+with))
				p.HeldBack = append(p.HeldBack, attempt(random, own+without))
			}
			pairings = append(pairings, p)
			if verdict, settled := eval.Settled(pairings); settled {
				at[verdict] = append(at[verdict], 2*times*len(pairings))
				break
			}
		}
	}
	return at
}

// honings counts how the searches ended.
type honings struct{ keptAny, keptReal, effective int }

// hones runs n searches among twenty candidates, of which the last works if the world has a gain.
func (w world) hones(n, tasks, budget int) (h honings) {
	const candidates = 20
	without, with := w.centre(w.without), w.centre(w.with)
	var suggested []trace.Change
	for i := range candidates {
		suggested = append(suggested, trace.Change{Kind: trace.ChangeRule, Text: fmt.Sprint("rule ", i)})
	}
	for seed := range uint64(n) {
		random := rand.New(rand.NewPCG(seed, 2))
		working := suggested[random.IntN(candidates)].Text
		works := func(v trace.Version) bool {
			for _, e := range v.Entries {
				if e.Text == working {
					return true
				}
			}
			return false
		}
		honer := hone.Honer{Budget: budget, Jobs: 1, Say: func(string) {}, Progress: func(string) {}}
		own := map[string]float64{}
		for i := range tasks {
			name := strconv.Itoa(i)
			honer.Tasks, own[name] = append(honer.Tasks, trace.Task{Name: name, Line: name}), w.spread*random.NormFloat64()
		}
		run := func(v trace.Version, t trace.Task) trace.Run {
			if works(v) {
				return attempt(random, own[t.Name]+with)
			}
			return attempt(random, own[t.Name]+without)
		}
		honer.Runner = func(_ context.Context, v trace.Version, t trace.Task) (trace.Run, error) { return run(v, t), nil }
		honer.Suggest = func(context.Context, hone.Evidence) ([]trace.Change, error) { return suggested, nil }
		found := rig.Must(honer.Search(context.Background()))
		if len(found.Kept()) == 0 {
			continue
		}
		pairings := make([]eval.Pairing, len(found.HeldOut))
		for i, t := range found.HeldOut {
			for range found.Times {
				pairings[i].Treated = append(pairings[i].Treated, run(found.Version, t))
				pairings[i].HeldBack = append(pairings[i].HeldBack, run(honer.Base, t))
			}
		}
		h.keptAny++
		if works(found.Version) {
			h.keptReal++
		}
		if eval.Sum(pairings).Verdict == trial.Effective {
			h.effective++
		}
	}
	return h
}
