package store

import (
	"path/filepath"
	"testing"

	"whet/internal/trace"
)

// An export may have been edited before it was imported.
func TestAToolCallThatNamesNoPartLoadsWithoutText(t *testing.T) {
	st, err := Open(t.Context(), filepath.Join(t.TempDir(), "whet.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = st.Close() }()
	b := &trace.Batch{Turns: []trace.Turn{{ID: "t"}}, Calls: []trace.Call{{ID: "c", TurnID: "t"}}}
	blob := b.AddText("one part")
	b.ToolCalls = []trace.ToolCall{{ID: "c.0", CallID: "c", TurnID: "t",
		Request: trace.PartRef{Blob: blob, Index: -1}, Answer: trace.PartRef{Blob: blob, Index: 1}}}
	if _, err := st.Write(t.Context(), b); err != nil {
		t.Fatal(err)
	}
	turn, err := Turn(t.Context(), st, "t")
	if err != nil {
		t.Fatal(err)
	}
	if got := turn.Calls[0].ToolCalls[0]; got.Arguments != "" || got.Result != "" {
		t.Errorf("got %+v", got)
	}
}
