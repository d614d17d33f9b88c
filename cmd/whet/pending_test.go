package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

func TestLoggedTextNeverReachesAGate(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	for range 3 {
		failingRun(w, "sh: $(touch x); jq`id`: command not found")
	}
	w.Want("SELECT count(*) FROM changes WHERE kind = 'gate'", "0")
}

func TestHarvestOfALoopingAgent(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	git := exec.Command("sh", "-c", "git init -q && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first")
	git.Dir, git.Env = w.Home, append([]string{"GIT_COMMITTER_DATE=2020-01-01T00:00:00Z"}, w.Env...)
	if out, err := git.CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	w.Config(`agents: {loop: {heartbeat: 10m, repository: ., metrics: {users: up}, harvesters: {queue: {command: "echo the queue holds 7 jobs"}}}}`)
	post := func(kind string, minutesAgo time.Duration, meta string) {
		server := w.Serve()
		defer server.Stop()
		at := time.Now().Add(-minutesAgo * time.Minute).Format(time.RFC3339)
		if r := server.Operator("POST", "/api/v1/events", fmt.Sprintf(`{"agent":"loop","kind":%q,"text":"x","at":%q,"meta":%s}`, kind, at, meta)); r.Status >= 300 {
			t.Fatal(r.Body)
		}
	}
	post("heartbeat", 20, "{}")
	for i := range 2 {
		w.Run("run", "--agent", "loop", "--", "sh", "-c", fmt.Sprintf("for i in 1 2 3; do echo 'METRIC | users=0'; done # %d", i))
		w.Run("cycle")
	}
	const kinds = "SELECT group_concat(kind, ' ' ORDER BY kind) FROM patterns"
	w.Want(kinds, "harvested missed_heartbeat no_commit stagnant_metric")
	w.Want("SELECT count(*) FROM changes WHERE kind = 'strategy'", "2")
	post("heartbeat", 10, "{}") // delivered late, so the firing was stale
	w.Run("cycle")
	w.Want(kinds, "harvested no_commit stagnant_metric")
}
