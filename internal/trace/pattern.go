package trace

import "time"

// PatternStatus is where a pattern stands.
type PatternStatus string

// The statuses of a pattern.
const (
	PatternOpen      PatternStatus = "open"
	PatternAddressed PatternStatus = "addressed"
	PatternResolved  PatternStatus = "resolved"
	PatternRegressed PatternStatus = "regressed"
	PatternMuted     PatternStatus = "muted"
)

// Pattern is signals with one cause.
type Pattern struct {
	ID       string
	Agent    string
	Kind     string
	Cause    string
	Title    string
	Template string // the signals' summary with its variable parts masked
	Status   PatternStatus
	Severity Severity

	Signals       int
	Conversations int
	FirstSeen     time.Time
	LastSeen      time.Time
}

// Active reports whether the pattern still wants a remedy.
func (p Pattern) Active() bool { return p.Status == PatternOpen || p.Status == PatternRegressed }
