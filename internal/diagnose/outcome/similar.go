package outcome

import (
	"cmp"
	"slices"
)

// A passed run stands in for one of the same task if it shares this much of the records, and of the request's words.
const (
	sharedRecords = 0.3
	sharedWords   = 0.4
)

// overlap is the Dice coefficient of two sets.
func overlap(a, b []string) float64 {
	shared := 0
	for _, item := range a {
		if slices.Contains(b, item) {
			shared++
		}
	}
	return 2 * float64(shared) / float64(max(len(a)+len(b), 1))
}

// doesAnotherJob reports whether each of two runs changed something with a tool that the other never tried.
func doesAnotherJob(a, b *Run) bool {
	alone := func(r, other *Run) bool {
		return slices.ContainsFunc(r.Actions, func(a Action) bool {
			same := calling(a.Name)
			return !a.HandOff && other.count(same) == 0 && !slices.ContainsFunc(other.Refused, same)
		})
	}
	return alone(a, b) && alone(b, a)
}

// Similar returns the candidates that seem to attempt what a run did, the most alike first.
func Similar(run *Run, candidates []*Run) (similar []*Run) {
	records, likeness := run.records(), map[*Run]float64{}
	for _, c := range candidates {
		touched, asked := overlap(records, c.records()), overlap(run.asked, c.asked)
		if touched >= sharedRecords && asked >= sharedWords && !doesAnotherJob(run, c) {
			similar, likeness[c] = append(similar, c), touched+asked
		}
	}
	slices.SortStableFunc(similar, func(a, b *Run) int { return cmp.Compare(likeness[b], likeness[a]) })
	return similar
}
