package detect

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"whet/internal/trace"
)

var drift = Detector{
	Name:       trace.KindDrift,
	Doc:        "Tool calls per turn, or the share of a route, differ in the latest `turns` turns from those before, by more than chance.",
	Thresholds: Thresholds{"turns": 50, "ratio": 2, "route_shift": 0.3},
	survey:     findDrift,
}

// beyondChance is how many standard errors apart two means must be. It is high because the test is repeated at every cycle.
const beyondChance = 4

// compare returns the means of a measure in two runs of turns, and whether they differ by more than chance.
func compare(before, after []Sample, measure func(Sample) float64) (was, is float64, differ bool) {
	moments := func(turns []Sample) (mean, errorSquared float64) {
		n, squares := float64(len(turns)), 0.0
		for _, t := range turns {
			mean, squares = mean+measure(t)/n, squares+measure(t)*measure(t)/n
		}
		return mean, max(squares-mean*mean, 0) / n
	}
	was, a := moments(before)
	is, b := moments(after)
	return was, is, math.Abs(is-was) > beyondChance*math.Sqrt(a+b)
}

func findDrift(sv Survey) (signals []trace.Signal) {
	turns := slices.DeleteFunc(slices.Clone(sv.Turns), func(t Sample) bool { return t.Untimed || t.CallID == "" })
	recent := min(sv.limits.count("turns"), len(turns)/2)
	if recent < minSamples {
		return nil
	}
	before, after := turns[:len(turns)-recent], turns[len(turns)-recent:]
	was, is, differ := compare(before, after, func(t Sample) float64 { return float64(t.ToolCalls) })
	if differ && max(was, is) >= sv.limits["ratio"]*min(was, is) && math.Abs(is-was) >= 0.5 {
		signals = append(signals, sv.daily(trace.KindDrift, trace.Warning, "tool_calls", "Tool calls per turn have drifted",
			fmt.Sprintf("%.1f tool calls a turn in the latest %d turns, against %.1f in the %d before", is, recent, was, len(before))))
	}
	routes := map[string]bool{}
	for _, t := range turns {
		routes[t.Meta.Get("route")] = true
	}
	delete(routes, "")
	for _, route := range slices.Sorted(maps.Keys(routes)) {
		was, is, differ := compare(before, after, func(t Sample) float64 { return count(t.Meta.Get("route") == route) })
		if differ && math.Abs(is-was) >= sv.limits["route_shift"] {
			return append(signals, sv.daily(trace.KindDrift, trace.Warning, "routing", "Routing has drifted",
				fmt.Sprintf("The route %s took %.0f%% of the latest %d turns, against %.0f%% before", route, 100*is, recent, 100*was)))
		}
	}
	return signals
}
