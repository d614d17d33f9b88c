package pattern

import (
	"slices"

	"whet/internal/trace"
)

// With returns a Matcher that also recognises whatever is worded like one of the signals.
func (m Matcher) With(signals ...trace.Signal) Matcher {
	m.Templates = slices.Clone(m.Templates)
	for _, s := range signals {
		m.Templates = append(m.Templates, wordingOf(s))
	}
	return m
}
