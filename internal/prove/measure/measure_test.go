package measure

import (
	"math"
	"testing"

	"whet/internal/pattern"
	"whet/internal/trace"
)

func TestOnlyWhatWasLookedAtPasses(t *testing.T) {
	rude := Design{Matcher: pattern.Matcher{Kind: "rude", WholeKind: true}, Reader: trace.ByEvaluator,
		PoorOutcome: 0.5, ManyTokens: 1000}
	byOutcome := rude
	byOutcome.ByOutcome = true
	read := func(reader trace.Reader, kind string) []trace.Reading {
		return []trace.Reading{{Reader: reader, Kind: kind}}
	}
	signal := func(kind string, severity trace.Severity) []trace.Signal {
		return []trace.Signal{{Kind: kind, Severity: severity}}
	}
	for name, c := range map[string]struct {
		design Design
		Conversation
		want Results
	}{
		"unread":              {rude, Conversation{}, Results{}},
		"by the wrong reader": {rude, Conversation{Readings: read(trace.ByDetectors, "")}, Results{Pending, Pass}},
		"for another kind":    {rude, Conversation{Readings: read(trace.ByEvaluator, "slow")}, Results{}},
		"for its kind":        {rude, Conversation{Readings: read(trace.ByEvaluator, "rude")}, Results{Pass}},
		"for every kind":      {rude, Conversation{Readings: read(trace.ByEvaluator, "")}, Results{Pass}},
		"reported":            {rude, Conversation{Signals: signal("rude", trace.Warning)}, Results{Fail}},
		"another failure":     {rude, Conversation{Signals: signal("slow", trace.Warning)}, Results{Pending, Fail}},
		"a contrast": {rude,
			Conversation{Signals: []trace.Signal{{Source: trace.SourceContrast, Severity: trace.Warning}}}, Results{}},
		"a mere note":          {rude, Conversation{Signals: signal("slow", trace.Info)}, Results{}},
		"rated and cheap":      {rude, Conversation{Outcome: new(0.5), Tokens: 1000}, Results{2: Pass, 3: Pass}},
		"poor and dear":        {rude, Conversation{Outcome: new(0.0), Tokens: 1001}, Results{2: Fail, 3: Fail}},
		"outcome as target":    {byOutcome, Conversation{Outcome: new(0.0)}, Results{0: Fail, 2: Fail}},
		"no outcome as target": {byOutcome, Conversation{Signals: signal("rude", trace.Warning)}, Results{}},
	} {
		if got := Judge(c.design, c.Conversation); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestTheWeightsShareOneLevel(t *testing.T) {
	var sum float64
	for _, m := range All {
		sum += m.Weight
	}
	if math.Abs(sum-1) > 1e-9 {
		t.Errorf("the weights add up to %g", sum)
	}
}
