package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whet/internal/whettest"
)

func failingRun(w *whettest.Whet, message string) {
	w.Try("", "run", "--agent", "loop", "--", "sh", "-c", `echo "$0" >&2; exit 1`, message)
	w.Run("cycle")
}

func TestPendingEscalatesAndItsGateWaitsForApproval(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	pending := func() string { return w.Read(".whet/agents/loop/pending.json") }
	failingRun(w, "Error: Connection refused on port 8080")
	failingRun(w, "Error: Connection refused on port 3000")
	whettest.Contains(t, pending(), `"signals": 2`, `"escalations": 0`)
	failingRun(w, "Error: Connection refused on port 8080")
	whettest.Contains(t, pending(), `"signals": 3`, `"escalations": 1`)
	w.Want("SELECT count(*) FROM signals WHERE kind = 'pending_ignored'", "1")
	w.Want("SELECT group_concat(kind, ' ' ORDER BY kind) FROM changes", "gate strategy")
	whettest.Contains(t, w.Value("SELECT text FROM changes WHERE kind = 'gate'"), "for port in 8080 3000; do")
	whettest.Contains(t, w.Read(".whet/agents/loop/observations.md"), "[high] `Connection refused on port …`")
	whettest.Contains(t, w.Read(".whet/agents/loop/insights.md"), "Recurs, in 3 conversations")

	id := whettest.JSON[whettest.Row](w, "pending", "answer", "Started it.", "--gate", "touch ran; test -e ready").Str("change_id")
	if _, err := os.Stat(filepath.Join(w.Dir, "agents", "loop", "pending.json")); err == nil {
		t.Error("pending.json outlasts its answer")
	}
	w.Run("gate")
	if _, err := os.Stat(filepath.Join(w.Home, "ran")); err == nil {
		t.Fatal("a gate ran before it was approved")
	}
	w.Run("changes", "approve", id)
	w.Run("changes", "edit", id, "true") // proposed, so the approved text is what runs
	if r := w.Try("", "gate"); r.Code != 3 || !strings.Contains(r.Stdout, "failed  "+id) {
		t.Errorf("a failing gate: %+v", r)
	}
	w.Write("ready", "")
	whettest.Contains(t, w.Run("gate"), "passed")
	w.Run("cycle")
	w.Want("SELECT count(*) FROM signals WHERE kind = 'gate_warning'", "1")
	if given := w.Run("context"); strings.Contains(given, "touch") {
		t.Errorf("the gate is in the prompt: %s", given)
	}
	w.Run("observe", "--tokens", "120")
	if text := w.Read(".whet/agents/loop/observations.md") + w.Read(".whet/agents/loop/insights.md"); len(text) > 360 {
		t.Errorf("over the budget:\n%s", text)
	}
}
