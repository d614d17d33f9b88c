package detect

import (
	"fmt"
	"slices"
	"strings"

	"whet/internal/trace"
)

var missingMetadata = Detector{
	Name:       trace.KindMissingMetadata,
	Doc:        "Under `share` of turns have a field of required_meta, or have a model or token counts where others do.",
	Thresholds: Thresholds{"share": 0.8},
	survey:     findMissingMetadata,
}

func findMissingMetadata(sv Survey) []trace.Signal {
	turns := slices.DeleteFunc(slices.Clone(sv.Turns), func(t Sample) bool { return t.CallID == "" })
	if len(turns) < minSamples {
		return nil
	}
	var lacking []string
	severity := trace.Info
	for _, field := range slices.Compact(slices.Sorted(slices.Values(append([]string{"model", "tokens"}, sv.Settings.RequiredMeta...)))) {
		have := share(turns, func(t Sample) bool {
			return field == "model" && t.Model != "" || field == "tokens" && t.Tokens > 0 || t.Meta.Get(field) != ""
		})
		if required := slices.Contains(sv.Settings.RequiredMeta, field); have < sv.limits["share"] && (required || have > 0) {
			lacking = append(lacking, fmt.Sprintf("%.0f%% have %s", 100*have, field))
			if required {
				severity = trace.Warning
			}
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return []trace.Signal{sv.daily(trace.KindMissingMetadata, severity, "incomplete", "Many turns are logged without their metadata",
		fmt.Sprintf("Of the latest %d turns, %s", len(turns), strings.Join(lacking, ", ")))}
}
