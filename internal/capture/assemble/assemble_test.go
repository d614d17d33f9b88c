package assemble

import (
	"slices"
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
