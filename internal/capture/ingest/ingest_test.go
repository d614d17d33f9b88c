package ingest_test

import (
	"strings"
	"testing"
	"time"

	"whet/internal/capture/logs"
	"whet/internal/shell"
	"whet/internal/trace"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/live"
)

func TestAnImportedIdentityIsRedacted(t *testing.T) {
	w := live.New(t, "redact: {patterns: [tulip]}")
	log := w.Write("a.jsonl", `{"agent":"reed","user_message":"Hi","response":"Howdy."}`)
	fixture.Must(w.App.Intake().Import(t.Context(), []string{log}, logs.Options{}, "You are Reed. Say tulip."))(t)
	if got := w.Read("agents/reed/identity.md"); !strings.HasPrefix(got, "You are Reed.") || strings.Contains(got,
		"tulip") {
		t.Errorf("the identity is %q", got)
	}
}

func TestAJobBecomesAConversationWithItsEventsAndTurns(t *testing.T) {
	w := live.New(t, "")
	c := trace.Conversation{ID: "job", Agent: "reed", Source: "sweep", Turns: []trace.Turn{{
		Meta: trace.Meta("").With("route", "quick"),
		Messages: []trace.Message{trace.TextMessage(trace.RoleUser, "Fix"),
			trace.TextMessage(trace.RoleAssistant, "Done")},
		Calls: []trace.Call{{Model: "m"}},
	}}}
	rows := w.App.Intake().JobRows(c, shell.Exit{Started: time.Now(), Stdout: "NAV | north", Code: 3})
	fixture.Must(w.Store.Write(t.Context(), rows))(t)
	w.Want("SELECT group_concat(text, ';' ORDER BY text) FROM events", "exit code 3;north;sweep")
	w.Want("SELECT query || route || t.response || model FROM turns t JOIN calls ON turn_id = t.id", "FixquickDonem")
}
