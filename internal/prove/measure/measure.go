// Package measure says whether a conversation passed or failed. Trials, replays, evals and a fleet's nodes all ask
// the same measures, so that they cannot disagree. No measure knows the conversation's arm.
package measure

import (
	"slices"

	"whet/internal/pattern"
	"whet/internal/trace"
)

// Result is a measure's answer.
type Result uint8

// The results.
const (
	// Pending means that nothing able to see the failure has looked. It is never a pass.
	Pending Result = iota
	Pass
	Fail
)

// Conversation is all that a measure may look at.
type Conversation struct {
	Signals []trace.Signal
	// Readings are those that cover all of it.
	Readings []trace.Reading
	Outcome  *float64
	Tokens   int64 // 0 if unknown
}

func (c Conversation) readBy(reader trace.Reader, kind string) bool {
	return slices.ContainsFunc(c.Readings, func(r trace.Reading) bool {
		return r.Reader == reader && (r.Kind == "" || r.Kind == kind)
	})
}

// Design says what counts as failing. It is fixed before any evidence comes in, so that nothing seen later can bend it.
type Design struct {
	// Matcher recognises the pattern that the change should stop.
	Matcher pattern.Matcher `json:"matcher"`
	// Reader is what can see that pattern.
	Reader trace.Reader `json:"reader,omitempty"`
	// ByOutcome makes a poor outcome the target, in the pattern's place.
	ByOutcome bool `json:"by_outcome,omitempty"`
	// Check is the cause of the blocking check that is on trial, if one is.
	Check string `json:"check,omitempty"`
	// An outcome below PoorOutcome fails, and so do more than ManyTokens, if that is set.
	PoorOutcome float64 `json:"poor_outcome"`
	ManyTokens  int64   `json:"many_tokens,omitempty"`
}

// Selective reports whether the target is known for only some conversations, which may be the failed ones above all.
func (d Design) Selective() bool { return d.ByOutcome || d.Reader != trace.ByDetectors }

// Measure is one way in which a conversation can fail.
type Measure struct {
	// Name is its key in stored tallies.
	Name string
	// Failure says in plain words what it counts.
	Failure string
	// Weight is its share of the chance that a harmless change is called harmful. The weights add up to 1.
	Weight float64
	// Margin is the rise that is no harm yet.
	Margin float64
	Judge  func(Design, Conversation) Result
}

// All lists the measures: the target, and then the guards. Stored findings and a fleet's reports go by position,
// so a new one goes at the end.
var All = [...]*Measure{&Target, &Others, &Outcome, &Tokens}

// Results holds the answer of each measure in All.
type Results [len(All)]Result

// withoutOwn drops what a check on trial raises merely by being there: its breaches, unless one ran and is the target,
// and the error with which a client reports a call that was blocked.
func (d Design) withoutOwn(signals []trace.Signal) []trace.Signal {
	if d.Check == "" {
		return signals
	}
	blocked := map[string]bool{}
	for _, s := range signals {
		if s.Detail.Cause == d.Check && s.Source == trace.SourceBlock && s.ToolCallID != "" {
			blocked[s.ToolCallID] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(signals), func(s trace.Signal) bool {
		return s.Detail.Cause == d.Check && (s.Source == trace.SourceBlock || !d.Matcher.Matches(s)) ||
			s.Kind == trace.KindToolError && blocked[s.ToolCallID]
	})
}

// Judge asks every measure.
func Judge(d Design, c Conversation) (results Results) {
	c.Signals = d.withoutOwn(c.Signals)
	for i, m := range All {
		results[i] = m.Judge(d, c)
	}
	return results
}

// Target is what the change should stop.
var Target = Measure{Name: "target", Failure: "the failure", Weight: 0.55,
	Judge: func(d Design, c Conversation) Result {
		if d.ByOutcome {
			return Outcome.Judge(d, c)
		}
		return answer(slices.ContainsFunc(c.Signals, d.Matcher.Matches), c.readBy(d.Reader, d.Matcher.Kind))
	}}

// Others is any other failure, as far as the detectors can see.
var Others = Measure{Name: "others", Failure: "other failures", Weight: 0.25,
	Judge: func(d Design, c Conversation) Result {
		// Contrast restates a poor outcome, and only where a run has passed: an arm that passes more would look worse.
		other := func(s trace.Signal) bool {
			return s.Severity != trace.Info && s.Source != trace.SourceContrast && !d.Matcher.Matches(s)
		}
		detectors := func(r trace.Reading) bool { return r.Reader == trace.ByDetectors }
		return answer(slices.ContainsFunc(c.Signals, other), slices.ContainsFunc(c.Readings, detectors))
	}}

// Outcome is how the conversation ended.
var Outcome = Measure{Name: "outcome", Failure: "poor outcomes", Weight: 0.1,
	Judge: func(d Design, c Conversation) Result {
		return answer(c.Outcome != nil && *c.Outcome < d.PoorOutcome, c.Outcome != nil)
	}}

// Tokens is a cost far above the usual. It has a margin, since doing the job may take more.
var Tokens = Measure{Name: "tokens", Failure: "very high token use", Weight: 0.1, Margin: 0.05,
	Judge: func(d Design, c Conversation) Result {
		known := d.ManyTokens > 0 && c.Tokens > 0
		return answer(known && c.Tokens > d.ManyTokens, known)
	}}

// answer needs no reading for a failure: whatever raised the signal has looked.
func answer(failed, looked bool) Result {
	switch {
	case failed:
		return Fail
	case looked:
		return Pass
	}
	return Pending
}
