package eval

import (
	"math"

	"whet/internal/prove/trial"
	"whet/internal/trace"
)

const (
	// threshold is 1/alpha. Each claim must be wrong in at most 5% of evals, and this leaves a point to spare.
	threshold = 25
	// worthwhile is the gain that must be ruled out before a change is called ineffective.
	worthwhile = 0.10
	// maxTasks is where estimates of the tasks needed stop.
	maxTasks = 100_000
)

// Pairing is the runs of one task in each arm. It is the unit of evidence: repeats of a task are alike, so however
// many there are, they say one thing about the change.
type Pairing struct{ Treated, HeldBack []trace.Run }

func mean(runs []trace.Run, of func(trace.Run) float64) (m float64) {
	for _, r := range runs {
		m += of(r) / float64(len(runs))
	}
	return m
}

func crashed(r trace.Run) float64 {
	if r.Outcome == nil {
		return 1
	}
	return 0
}

// differences is, for each task, a figure from 0 to 1 with the change less the same without it.
type differences []float64

func differencesOf(pairings []Pairing, of func(trace.Run) float64) differences {
	d := make(differences, len(pairings))
	for i, p := range pairings {
		d[i] = mean(p.Treated, of) - mean(p.HeldBack, of)
	}
	return d
}

func (d differences) mean() (m float64) {
	for _, x := range d {
		m += x / float64(len(d))
	}
	return m
}

// stakes are the shares of their capital that the bets risk on each task.
var stakes = [...]float64{0.15, 0.35, 0.5, 0.62, 0.74, 0.86, 0.97}

// evidence is an e-value against the mean difference being at most margin (side +1), or at least margin (side -1).
//
// Tasks come in random order. Each bet multiplies its capital by 1 + stake*(difference - margin), scaled so that it
// cannot go bankrupt, which under the hypothesis does not grow on average. So by Ville's inequality the mean of the
// bets ever reaches 1/alpha with a chance of at most alpha: however tasks differ, and wherever the eval stops.
// copies counts each task so many times, for a forecast.
func (d differences) evidence(side, margin, copies float64) (e float64) {
	for _, stake := range stakes {
		var log float64
		for _, x := range d {
			log += math.Log1p(stake * side * (x - margin) / (1 + side*margin))
		}
		e += math.Exp(copies*log) / float64(len(stakes))
	}
	return e
}

// bound is the lowest (side +1) or the highest (side -1) mean that is not ruled out.
func (d differences) bound(side float64) float64 {
	ruledOut, open := -side, d.mean()
	for range 20 {
		if middle := (ruledOut + open) / 2; side*middle > -1 && d.evidence(side, middle, 1) >= threshold {
			ruledOut = middle
		} else {
			open = middle
		}
	}
	return ruledOut
}

func (d differences) verdict(copies float64) trial.Verdict {
	switch {
	case d.evidence(+1, 0, copies) >= threshold:
		return trial.Effective
	case d.evidence(-1, 0, copies) >= threshold:
		return trial.Harmful
	case d.evidence(-1, worthwhile, copies) >= threshold:
		return trial.Ineffective
	}
	return trial.Undecided
}

// needed estimates how many more tasks like these would give a verdict.
func (d differences) needed() int {
	more := 1
	for more < maxTasks && d.verdict(1+float64(more)/float64(len(d))) == trial.Undecided {
		more += 1 + more/10
	}
	return min(more, maxTasks)
}

// Settled returns the verdict on the tasks so far, and whether an eval may stop there. It may be asked after every
// task.
// A harmful change is found ineffective first, so one that is behind must go on.
func Settled(pairings []Pairing) (verdict trial.Verdict, settled bool) {
	if verdict, _ = decide(pairings); verdict == trial.Ineffective {
		return verdict, differencesOf(pairings, trace.Run.Score).mean() >= 0
	}
	return verdict, verdict != trial.Undecided
}

// decide also says whether it is the crashes that stand against the change.
// Whatever it gains elsewhere, one that crashes the agent more often is not effective.
func decide(pairings []Pairing) (verdict trial.Verdict, byErrors bool) {
	verdict, crashes := differencesOf(pairings, trace.Run.Score).verdict(1), differencesOf(pairings, crashed)
	switch e := crashes.evidence(+1, 0, 1); {
	case e >= 4*threshold && verdict != trial.Harmful: // a stricter level, since it is a second way to find harm
		return trial.Harmful, true
	case e >= 3 && verdict == trial.Effective:
		return trial.Undecided, true
	}
	return verdict, false
}
