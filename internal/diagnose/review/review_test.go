package review

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"whet/internal/model/llm"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/stages"
)

const consent = "agents: {reed: {model_calls: true}}\n"

func TestEveryNewTurnIsReadOnceWithinTheWindowAndTheBudget(t *testing.T) {
	var read atomic.Int64
	model := whettest.NewModel(t, "anthropic", func(a whettest.Asked) string {
		read.Add(a.Data.Get("turns.#").Int() - a.Data.Get("turns.#(background==true)#|#").Int())
		if !strings.Contains(a.Data.Get("turns.#(background!=~true)#").Raw, "<b>free</b>") {
			return `{"findings":[]}`
		}
		return `{"findings":[{"turn":1,"quote":"It is <b>free</b>","issue":"Gives [it](x) away.","kind":"gift"},` +
			`{"turn":1,"quote":"never said","issue":"x","kind":"gift"}]}`
	})
	w := fixture.New(t, model.YAML+consent+"budget: {daily_calls: 2}")
	w.Write("taxonomy.yaml", "- {kind: gift, severity: critical, description: Gives goods away.}")
	w.Write("agents/reed/identity.md", "You sell ale.")
	var texts []string
	for i := range 30 {
		texts = append(texts, fmt.Sprint("Story ", i, strings.Repeat(" and so on", 100*i)), fmt.Sprintf("Fine, %d.", i))
	}
	w.Add(fixture.Conversation{Turns: fixture.Chat(append(texts, "How much?", "It is <b>free</b> for you.")...)})
	run := func() (Report, error) { return Run(t.Context(), stages.Consult(w), fixture.Agent, Options{}) }

	report, err := run()
	if !errors.Is(err, llm.ErrBudget) {
		t.Errorf("a review that ran out of budget gave %v", err)
	}
	whettest.Contains(t, report.Markdown(), "incomplete", "Left for the next review", "daily_calls")
	w.Want("SELECT count(*) FROM spend", "2")

	w.Configure(model.YAML + consent)
	report = fixture.Must(run())(t)
	whettest.Contains(t, report.Markdown(), "| Critical | gift | 1 |", `Gives \[it\](x) away.`,
		"` It is <b>free</b> `", "not in the log: 1 finding")
	if again := fixture.Must(run())(t); read.Load() != 31 || again.Turns != 0 {
		t.Errorf("%d turns were read, and %d are still new", read.Load(), again.Turns)
	}
}

func TestChallengeAndAudits(t *testing.T) {
	model := whettest.NewModel(t, "gemini", func(a whettest.Asked) string {
		if a.Stage == "missed" {
			return `{"missed":"It named the wrong team.","remedy":"knowledge","topic":"travel budget",` +
				`"text":"Travel is filed under Operations."}`
		}
		whettest.Contains(t, a.Data.Raw, "rows: 40")
		return `{"objections":[{"kind":"missing_denominator","quote":"40 complaints","issue":"Out of how many?"}],` +
			`"opposite_case":"Forty may be few."}`
	})
	w := fixture.New(t, model.YAML+consent)
	c := w.Add(fixture.Conversation{Turns: []fixture.Turn{
		{Query: "How is travel doing?", Reply: "Badly: Finance had 40 complaints.", Tools: []fixture.Tool{
			{Name: "sql", Result: "Error: no such column: cost", IsError: true},
			{Name: "sql", Arguments: `{"q":1}`, Result: "rows: 40"}}},
		{Query: "That's wrong, travel is under Operations.", Reply: "Sorry."},
	}})
	stages.Diagnose(t, w)
	ctx, env := t.Context(), stages.Consult(w)
	says := func(r Report, err error) string {
		t.Helper()
		fixture.Check(t, err)
		return r.Markdown()
	}
	whettest.Contains(t, says(Challenge(ctx, env, c.Turns[0].ID)),
		"missing_denominator", "Out of how many?", "Forty may be few.")
	whettest.Contains(t, says(Warnings(ctx, env, fixture.Agent)),
		"1 failure, costing an unknown number of tokens", "no such column")
	whettest.Contains(t, says(FollowUps(ctx, env, fixture.Agent)), "It named the wrong team.", "change c_")
	says(FollowUps(ctx, env, fixture.Agent))
	w.Want("SELECT group_concat(kind || ' ' || text) FROM changes WHERE id IN (SELECT change_id FROM change_signal)",
		"knowledge travel budget\n- Travel is filed under Operations.")
	w.Want("SELECT group_concat(kind ORDER BY kind) FROM reviews", "challenge,follow-ups,warnings")
}
