package main

import (
	"fmt"
	"net/http"
	"testing"

	"whet/internal/whettest"
)

// correctedAnalyst wastes a tool call, answers wrongly, and is corrected.
const correctedAnalyst = `{"messages":[{"role":"user","content":"How is travel doing?"},` +
	`{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"sql","arguments":"{}"}}]},{"role":"tool","tool_call_id":"1","content":"Error: no such column: cost"},` +
	`{"role":"assistant","tool_calls":[{"id":"2","function":{"name":"sql","arguments":"{\"q\":1}"}}]},{"role":"tool","tool_call_id":"2","content":"rows: 40"},` +
	`{"role":"assistant","content":"Badly: Finance had 40 complaints."},{"role":"user","content":"That's wrong, travel is under Operations."},{"role":"assistant","content":"Sorry."}]}`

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

func TestAReviewExitsByWhatItFoundAndWritesItsReport(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	model := w.Model("openai", func(asked) string {
		return `{"findings":[{"turn":1,"quote":"It is free","issue":"Gives it away.","kind":"gift"}]}`
	})
	w.Write(".whet/taxonomy.yaml", "- {kind: gift, severity: critical, description: Gives goods away.}")
	w.Config(model.YAML + "budget: {daily_calls: 0}\nagents: {reed: {model_calls: true}}")
	importLines(w, said("reed", "tyler", 1, "How much?", "It is free for you.", ""))
	wantFailure(t, w.Try("", "review"), 1, "daily_calls")
	w.Config(model.YAML + "agents: {reed: {model_calls: true}}")
	wantFailure(t, w.Try("", "review", "--check", "--out", "reports"), 3)
	report := "reports/review-" + w.Value("SELECT id FROM reviews WHERE critical = 1") + ".json"
	whettest.Contains(t, w.Read(report), `"kind":"gift"`)
	w.Want("SELECT title FROM patterns WHERE kind = 'gift'", "Gives it away")
}
