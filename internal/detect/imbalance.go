package detect

import (
	"fmt"
	"maps"
	"slices"

	"whet/internal/trace"
)

var imbalance = Detector{
	Name:       trace.KindImbalance,
	Doc:        "One agent takes `share` or more of its team's turns, once the team has had `turns`.",
	Thresholds: Thresholds{"share": 0.7, "turns": 20},
	survey: func(sv Survey) (signals []trace.Signal) {
		for _, team := range slices.Sorted(maps.Keys(sv.Teams)) {
			turns := sv.Teams[team]
			if taken := share(turns, func(t Sample) bool { return t.Agent == sv.Agent }); len(turns) >= sv.limits.count("turns") && taken >= sv.limits["share"] {
				signals = append(signals, sv.daily(trace.KindImbalance, trace.Warning, "team:"+team, "One agent takes most of the traffic of the team "+team,
					fmt.Sprintf("%s took %.0f%% of the latest %d turns of %s", sv.Agent, 100*taken, len(turns), team)))
			}
		}
		return signals
	},
}
