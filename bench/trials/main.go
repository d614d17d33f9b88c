// Command trials measures the error rates and the speed of Whet's trials by seeded simulation.
package main

import (
	"fmt"
	"os"

	"whet/bench/internal/rig"
	"whet/internal/prove/trial/sim"
)

const (
	trials        = 1000
	conversations = 5000
	maxFalse      = 65
)

func main() {
	missed := false
	report := func(s sim.Scenario, met bool, format string, args ...any) {
		missed = missed || !met
		fmt.Printf("%s  %-36s %s\n", rig.Verdict(met), s.Name, fmt.Sprintf(format, args...))
	}
	fmt.Printf("%d trials of up to %d conversations, holdback %g, a look after every conversation\n", trials, conversations, sim.Holdback)
	for _, s := range []sim.Scenario{sim.Steady, sim.Drift, sim.Beside, sim.Delays, sim.MixShift,
		sim.SteadyThird, sim.SteadySoon} {
		r := sim.Run(s, trials, conversations)
		report(s, len(r.Effective) <= maxFalse && len(r.Harmful) <= maxFalse, "effective %d, harmful %d (at most %d each); ineffective %d",
			len(r.Effective), len(r.Harmful), maxFalse, len(r.Ineffective))
		if s.Name == sim.MixShift.Name {
			report(s, r.BeforeAndAfter > trials/2, "before-and-after says effective %d times", r.BeforeAndAfter)
		}
	}
	r := sim.Run(sim.DelaysCountedEarly, trials, conversations)
	report(sim.DelaysCountedEarly, len(r.Effective) > maxFalse, "without the horizon, effective %d times", len(r.Effective))
	r = sim.Run(sim.Helps, trials, conversations)
	median := sim.Median(r.Effective, trials)
	report(sim.Helps, median <= 250, "effective %d times, at a median of %d conversations (at most 250); harmful %d", len(r.Effective), median, len(r.Harmful))
	for _, s := range []sim.Scenario{sim.HelpsThird, sim.HelpsSoon} {
		r = sim.Run(s, trials, conversations)
		report(s, len(r.Effective) >= trials*9/10 && len(r.Ineffective) <= maxFalse,
			"effective %d times, at a median of %d conversations; ineffective %d, harmful %d",
			len(r.Effective), sim.Median(r.Effective, trials), len(r.Ineffective), len(r.Harmful))
	}
	r = sim.Run(sim.Hurts, trials, conversations)
	median = sim.Median(r.Harmful, trials)
	report(sim.Hurts, median <= 300, "reverted %d times, at a median of %d conversations (at most 300)", len(r.Harmful), median)
	r = sim.Run(sim.TradesOff, trials, conversations)
	report(sim.TradesOff, len(r.Harmful) >= trials*95/100, "reverted %d times, at a median of %d conversations", len(r.Harmful), sim.Median(r.Harmful, trials))
	if missed {
		os.Exit(1)
	}
}
