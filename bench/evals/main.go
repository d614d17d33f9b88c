// Command evals measures the error rates and the speed of evals, and of `whet hone`, by seeded simulation.
package main

import (
	"fmt"
	"os"

	"whet/bench/internal/rig"
	"whet/internal/prove/trial"
	"whet/internal/prove/trial/sim"
)

const (
	repeats  = 1000
	maxFalse = repeats / 20
)

func main() {
	missed := false
	report := func(met bool, format string, args ...any) {
		missed = missed || !met
		fmt.Printf("%s  %s\n", rig.Verdict(met), fmt.Sprintf(format, args...))
	}
	fmt.Printf("%d of each, with a look after every task. Spread is the deviation of tasks' log-odds.\n", repeats)
	for _, spread := range []float64{0, 3, 8} {
		placebo := world{spread, 0.4, 0.4}
		for _, times := range []int{1, 5} {
			at := placebo.evals(repeats, 300, times)
			effective, harmful := len(at[trial.Effective]), len(at[trial.Harmful])
			report(max(effective, harmful) <= maxFalse, "placebo, spread %g, up to 300 tasks, %d runs an arm: "+
				"effective %d, harmful %d", spread, times, effective, harmful)
		}
		h := placebo.hones(repeats, 90, 4000)
		report(h.effective <= maxFalse, "hone among 20 placebos, spread %g, 90 tasks: kept one %d times, effective %d",
			spread, h.keptAny, h.effective)
	}
	live := sim.Run(sim.Scenario{Rates: func(c sim.Conversation) (target, other float64) {
		if c.Treated {
			return 0.4, 0
		}
		return 0.6, 0
	}}, repeats, 3000)
	liveRuns := sim.Median(live.Effective, repeats)
	fmt.Printf("      40%% to 60%%, live trial with holdback %g: effective %d times, at a median of %d runs\n",
		sim.Holdback, len(live.Effective), liveRuns)
	for _, spread := range []float64{0, 2, 3, 8} {
		at := world{spread, 0.4, 0.6}.evals(repeats, 1000, 1)[trial.Effective]
		runs := sim.Median(at, repeats)
		line := fmt.Sprintf("40%% to 60%%, spread %g: effective %d times, at a median of %d runs, %.2f of the trial's",
			spread, len(at), runs, float64(runs)/float64(liveRuns))
		if spread == 0 { // pairing gains nothing where tasks are alike, so the target is for mixed ones
			fmt.Println("     ", line)
		} else {
			report(2*runs <= liveRuns, "%s", line)
		}
	}
	h := world{3, 0.4, 0.6}.hones(repeats, 90, 4000)
	fmt.Printf("      hone among 19 placebos and that change, spread 3, 90 tasks: kept it %d times, effective %d\n",
		h.keptReal, h.effective)
	if missed {
		os.Exit(1)
	}
}
