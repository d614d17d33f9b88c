package main

import (
	"testing"

	"whet/internal/diagnose/review"
	"whet/internal/trace"
)

func TestACallCountsOnceHoweverOftenItIsFlagged(t *testing.T) {
	var s score
	s.add([]string{"a", "b", "a", "c"}, []string{"a", "c", "d"})
	s.add([]string{"e"}, []string{"f"})
	s.add(nil, []string{"g"})
	if want := (score{flagged: 4, hits: 2, found: 1}); s != want {
		t.Errorf("got %+v, want %+v", s, want)
	}
}

func TestDecisiveStepsAreScoredByConversation(t *testing.T) {
	labels := map[string][]string{"x": {"root", "other"}, "y": {"root", "other"}, "z": {"root"}, "passed": nil}
	got := scoreSteps([]review.Finding{
		{ConversationID: "x", CallID: "root", Decisive: true, Severity: trace.Critical},
		{ConversationID: "y", CallID: "other", Decisive: true, Severity: trace.Critical},
		{ConversationID: "z", CallID: "elsewhere", Decisive: true, Severity: trace.Critical},
		{ConversationID: "z", CallID: "root", Severity: trace.Warning},
		{ConversationID: "passed", Severity: trace.Critical}, {ConversationID: "passed", Severity: trace.Critical},
	}, labels)
	if want := (steps{named: 3, labelled: 2, root: 1, alarms: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
