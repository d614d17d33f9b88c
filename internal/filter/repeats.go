package filter

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxPeriod = 6 // lines in one round of a loop
	maxRounds = 4
)

// repeats notices a reply that has fallen into a loop.
type repeats struct {
	recent []string
	next   string // the line that would continue a loop
}

// add takes a line that is not blank, and reports whether it is one too many.
func (r *repeats) add(line string) bool {
	looping := line == r.next && isProse(line)
	r.recent = append(r.recent, line)
	if len(r.recent) > 2*maxPeriod*maxRounds {
		r.recent = slices.Delete(r.recent, 0, maxPeriod*maxRounds)
	}
	r.next = r.continuation()
	return looping
}

// continuation returns the first line of a round that has come as often as it may, or "".
func (r *repeats) continuation() string {
	n := len(r.recent)
	for period := 1; period <= min(maxPeriod, n); period++ {
		round, rounds := r.recent[n-period:], 1
		for (rounds+1)*period <= n && slices.Equal(round, r.recent[n-(rounds+1)*period:n-rounds*period]) {
			rounds++
		}
		if rounds >= allowed(round) {
			return round[0]
		}
	}
	return ""
}

// allowed says how often lines may stand in a row. Short ones are often data, and several may be a refrain.
func allowed(round []string) int {
	size := 0
	for _, line := range round {
		size += len(line)
	}
	switch {
	case size < 8:
		return maxRounds
	case len(round) > 1 || size < 24 || isTitle(round[0]):
		return 2
	}
	return 1
}

// isTitle reports whether a line is a few words with no end of a sentence, such as a heading that its link repeats.
func isTitle(line string) bool {
	last, _ := utf8.DecodeLastRuneInString(line)
	return len(line) < 60 && unicode.IsLetter(last)
}

// isProse tells sentences from tables, grids, rules and fences.
func isProse(text string) bool {
	letters, all := 0, 0
	for _, r := range text {
		all++
		if unicode.IsLetter(r) {
			letters++
		}
	}
	return 5*letters > 3*all && letters > 1 && text[0] != '|' && !strings.ContainsAny(text, "`~")
}
