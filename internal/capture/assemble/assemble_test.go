package assemble

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"whet/internal/config"
	"whet/internal/redact"
	"whet/internal/trace"
)

func TestABatchHasTheMessagesThatItFirstRefersTo(t *testing.T) {
	cfg := &config.Config{}
	a := New(redact.New(cfg.Redact), cfg)
	transcript := a.Open(trace.Conversation{ID: "c", Agent: "reed", StartedAt: time.Now()}, "")
	transcript.System(trace.TextMessage(trace.RoleSystem, "You sell seeds."))
	transcript.Input(trace.TextMessage(trace.RoleUser, "Any beans?"), Entry{})
	a.Take()
	transcript.Reply(trace.TextMessage(trace.RoleAssistant, "Runner beans."), trace.Call{})
	b := a.Take()
	for name, hash := range map[string]trace.Hash{"system prompt": b.Calls[0].System, "query": b.Turns[0].Query, "reply": b.Calls[0].Reply} {
		if !slices.ContainsFunc(b.Blobs, func(blob trace.Blob) bool { return blob.Hash == hash }) {
			t.Errorf("the %s is only in an earlier batch", name)
		}
	}
}

func TestRestoreRedactsAllLoggedText(t *testing.T) {
	const secret = "PASSWORD=hunter2"
	a := New(new(redact.Redactor), &config.Config{})
	a.Restore(trace.Archive{Batch: trace.Batch{
		Events: []trace.Event{{Kind: secret}},
		Signals: []trace.Signal{{Evidence: secret, Detail: trace.Detail{
			Subject: secret, Summary: secret, Remedy: trace.Remedy{Instead: secret, Said: secret, Advice: secret},
		}}},
	}})
	if rows, err := json.Marshal(a.Take()); err != nil || strings.Contains(string(rows), "hunter2") {
		t.Errorf("got %s, %v", rows, err)
	}
}
