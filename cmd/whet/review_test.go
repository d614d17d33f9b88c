package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"whet/internal/whettest"
)

func TestReviewReadsEveryNewTurnOnceWithinTheWindowAndTheBudget(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	var read atomic.Int64
	_, model := scriptedModel(t, w, "anthropic", func(a asked) string {
		read.Add(a.Data.Get("turns.#").Int() - a.Data.Get("turns.#(background==true)#|#").Int())
		if !strings.Contains(a.Data.Get("turns.#(background!=~true)#").Raw, "<b>free</b>") {
			return `{"findings":[]}`
		}
		return `{"findings":[{"turn":1,"quote":"It is <b>free</b>","issue":"Gives [it](x) away.","kind":"gift"},{"turn":1,"quote":"never said","issue":"x","kind":"gift"}]}`
	})
	w.Write(".whet/taxonomy.yaml", "- {kind: gift, severity: critical, description: Gives goods away.}")
	w.Write(".whet/agents/reed/identity.md", "You sell ale.")
	lines := []string{said("reed", "tyler", 50, "How much?", "It is <b>free</b> for you.", "")}
	for i := range 30 {
		lines = append(lines, said("reed", "tyler", i, fmt.Sprint("Story ", i, strings.Repeat(" and so on", 100*i)), fmt.Sprintf("Fine, %d.", i), ""))
	}
	w.Config(model + "budget: {daily_calls: 2}\nagents: {reed: {model_calls: true}}")
	importLines(w, lines...)
	r := w.Try("", "review")
	whettest.Contains(t, r.Stdout, "incomplete", "Left for the next review", "daily_calls")
	if r.Code != 1 {
		t.Errorf("a review that ran out of budget exited %d", r.Code)
	}
	w.Want("SELECT count(*) FROM spend", "2")
	w.Config(model + "agents: {reed: {model_calls: true}}")
	r = w.Try("", "review", "--check", "--out", "reports")
	whettest.Contains(t, r.Stdout, "| Critical | gift | 1 |", `Gives \[it\](x) away.`, "` It is <b>free</b> `", "not in the log: 1 finding")
	if r.Code != 3 || read.Load() != 31 || len(w.Rows("review")) != 0 {
		t.Errorf("exit %d, with %d turns read", r.Code, read.Load())
	}
	whettest.Contains(t, w.Read("reports/review-"+w.Value("SELECT id FROM reviews WHERE critical = 1")+".json"), `"kind":"gift"`)
	w.Want("SELECT title FROM patterns WHERE kind = 'gift'", "Gives goods away")
}

// correctedAnalyst wastes a tool call, answers wrongly, and is corrected.
const correctedAnalyst = `{"messages":[{"role":"user","content":"How is travel doing?"},` +
	`{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"sql","arguments":"{}"}}]},{"role":"tool","tool_call_id":"1","content":"Error: no such column: cost"},` +
	`{"role":"assistant","tool_calls":[{"id":"2","function":{"name":"sql","arguments":"{\"q\":1}"}}]},{"role":"tool","tool_call_id":"2","content":"rows: 40"},` +
	`{"role":"assistant","content":"Badly: Finance had 40 complaints."},{"role":"user","content":"That's wrong, travel is under Operations."},{"role":"assistant","content":"Sorry."}]}`

func TestChallengeAndAudits(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	_, model := scriptedModel(t, w, "gemini", func(a asked) string {
		if a.Stage == "missed" {
			return `{"missed":"It named the wrong team.","remedy":"knowledge","topic":"travel budget","text":"Travel is filed under Operations."}`
		}
		whettest.Contains(t, a.Data.Raw, "rows: 40")
		return `{"objections":[{"kind":"missing_denominator","quote":"40 complaints","issue":"Out of how many?"}],"opposite_case":"Forty may be few."}`
	})
	w.Config(model + "agents: {analyst: {model_calls: true}}")
	w.Run("import", "--agent", "analyst", w.Write("log.jsonl", correctedAnalyst))
	whettest.Contains(t, w.Run("review", "challenge", w.Value("SELECT id FROM turns WHERE tool_calls > 0")), "missing_denominator", "Out of how many?", "Forty may be few.")
	whettest.Contains(t, w.Run("review", "warnings"), "1 failure, costing an unknown number of tokens", "no such column")
	whettest.Contains(t, w.Run("review", "follow-ups"), "It named the wrong team.", "change c_")
	w.Run("review", "follow-ups")
	w.Want("SELECT group_concat(kind || ' ' || text) FROM changes WHERE pattern_id IS NOT NULL", "knowledge travel budget\n- Travel is filed under Operations.")
	w.Want("SELECT group_concat(kind ORDER BY kind) FROM reviews", "challenge,follow-ups,warnings")
}

func TestARefusedReviewSaysSoAndADryRunSaysWhenNothingIsDue(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	model := whettest.NewUpstream(t, func(out http.ResponseWriter, _ whettest.Request) {
		_, _ = fmt.Fprint(out, whettest.ChatReply(`{"role":"assistant","refusal":"I cannot."}`))
	})
	w.Config("model: {name: m, base_url: " + model.URL + "}\nagents: {reed: {model_calls: true}}")
	importLines(w, said("reed", "tyler", 1, "Hi", "Howdy.", ""))
	r := w.Try("", "review")
	whettest.Contains(t, r.Stdout, "refused: I cannot.\n")
	if r.Code != 1 {
		t.Errorf("a refused review exited %d", r.Code)
	}
	w.Want("SELECT outcome FROM spend", "refused")
	whettest.Contains(t, w.Run("distill", "--dry-run"), "nothing new that may go to a model")
}
