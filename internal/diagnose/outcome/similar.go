package outcome

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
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

// withoutRequested drops the blame for a value that the run's user named, where they never named the peer's.
// A run that is only similar may have been asked for something else.
func withoutRequested(run *Run, differences []Difference) (kept []Difference) {
	said := sync.OnceValue(func() string { return spoken(strings.Join(run.said, " ")) })
	for _, d := range differences {
		d.Arguments = slices.DeleteFunc(d.Arguments, func(name string) bool {
			return d.Own.argument(name).isIn(said()) && !d.Theirs.argument(name).isIn(said())
		})
		if d.Fault != Wrong || len(d.Arguments) > 0 {
			kept = append(kept, d)
		}
	}
	return kept
}

var token = regexp.MustCompile(`\d+(,\d{3}\b)*(\.\d+)?|\pL+`)

// spoken gives a text's words and numbers with a space on each side, so that 76 is in "$76.00" and not in "176".
func spoken(text string) string {
	tokens := token.FindAllString(strings.ToLower(text), -1)
	for i, t := range tokens {
		tokens[i] = shortest(strings.ReplaceAll(t, ",", ""))
	}
	return " " + strings.Join(tokens, " ") + " "
}

// isIn reports whether all of v is in a spoken text.
func (v value) isIn(said string) bool {
	if parts := slices.AppendSeq(slices.Clone(v.items), maps.Values(v.fields)); len(parts) > 0 {
		return !slices.ContainsFunc(parts, func(part value) bool { return !part.prose && !part.isIn(said) })
	}
	words := spoken(v.scalar)
	return strings.TrimSpace(words) != "" && strings.Contains(said, words)
}
