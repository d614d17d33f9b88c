package main

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"whet/internal/store"
	"whet/internal/whettest"
)

func TestDoctorAndStatusDescribeTheModel(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	_, model := scriptedModel(t, w, "openai", criticAnswering(findsLeak))
	w.Config(model + autoApplies)
	importLines(w, said("reed", "tyler", 1, "Hi", leakedReply, ""), said("other", "tyler", 1, "Hi", "Hello.", ""))
	whettest.Contains(t, w.Run("doctor"), "It offers scripted, other", "on for reed", "0 of 500 calls today")
	w.Run("cycle")
	whettest.Contains(t, w.Run("status"), "in 1 cycle", "unknown per cycle", "50.0% of turns")
	whettest.Contains(t, w.Serve().Operator("GET", "/", "").Body, "of 500<") // the default budget
	w.Config(strings.Replace(model, "SCRIPTED_KEY", "UNSET_KEY", 1))
	if r := w.Try("", "doctor"); r.Code != 3 || !strings.Contains(r.Stdout, "UNSET_KEY") {
		t.Errorf("%+v", r)
	}
}

func TestTheClaudeCodePresetLeavesNoTranscriptAndStatesItsCost(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	standIn := w.Write("stand-in", "#!/bin/sh\necho \"$@\" > \"$HOME/arguments\"\ncat > \"$HOME/prompt\"\n"+
		`echo '{"structured_output":{"findings":[]},"total_cost_usd":0.25,"usage":{"input_tokens":5,"output_tokens":2}}'`)
	if err := os.Chmod(standIn, 0o700); err != nil {
		t.Fatal(err)
	}
	w.Config("model: {provider: claude-code, command: [" + standIn + "]}\nagents: {reed: {model_calls: true}}")
	importLines(w, said("reed", "tyler", 1, "Seen the film?", "Sure did.", ""))
	w.Run("review")
	whettest.Contains(t, w.Read("arguments"), "--print", "--no-session-persistence", "--json-schema")
	whettest.Contains(t, w.Read("prompt"), "Seen the film?")
	whettest.Contains(t, w.Run("status"), "$0.2500 per cycle")
}

func TestTheBudgetHoldsAcrossProcesses(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	upstream, model := scriptedModel(t, w, "gemini", func(asked) string { return `{"findings":[]}` })
	w.Config(model + "budget: {daily_calls: 2}\nagents: {reed: {model_calls: true}}")
	importLines(w, said("reed", "tyler", 1, "Hi", "Howdy.", ""))
	var wg sync.WaitGroup
	for range 5 {
		wg.Go(func() { w.Try("", "review", "--all") })
	}
	wg.Wait()
	if len(upstream.Requests()) != 2 {
		t.Errorf("%d calls were made under a budget of 2", len(upstream.Requests()))
	}
}

func TestAScheduleCatchesUpOnce(t *testing.T) {
	t.Parallel()
	t.Run("after a month away", func(t *testing.T) { catchesUp(t, time.Now().AddDate(0, -1, 0)) })
	t.Run("after the clock was a year ahead", func(t *testing.T) { catchesUp(t, time.Now().AddDate(1, 0, 0)) })
}

func catchesUp(t *testing.T, lastRun time.Time) {
	t.Parallel()
	w := whettest.New(t)
	_, model := scriptedModel(t, w, "openai", func(a asked) string {
		return map[string]string{"issue_found": strings.Replace(findsLeak, "true", "false", 1),
			"findings": `{"findings":[]}`, "prompt": `{"prompt":"","rules":[]}`}[a.Stage]
	})
	w.Config(model + "agents: {reed: {model_calls: true}, off: {model_calls: true, triggers: {daily: false, weekly: false}}}")
	w.Write(".whet/agents/reed/identity.md", appPrompt)
	importLines(w, said("reed", "tyler", 1, "Hi", "Howdy.", ""), said("off", "tyler", 1, "Hi", "Howdy.", ""))
	for _, rule := range []string{"One.", "Two.", "Three.", "Four.", "Five."} {
		w.Run("rules", "add", "--agent", "reed", rule)
	}
	w.Run("cycle")
	w.Want("SELECT count(*) FROM spend", "0")
	for _, name := range []store.Job{"daily:reed", "weekly:reed", "daily:off", "weekly:off"} {
		updateStore(t, w, func(tx *store.Tx) error { return tx.SetLastRun(t.Context(), name, lastRun) })
	}
	w.Run("cycle")
	w.Run("cycle")
	w.Want("SELECT group_concat(agent || ' ' || stage ORDER BY stage) FROM spend", "reed critic,reed distill,reed review")
}
