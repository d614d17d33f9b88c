package distill

import (
	"fmt"
	"slices"
	"testing"

	"whet/internal/change"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/stages"
)

const appPrompt = "You are Reed, a laconic Texan rancher."

// distilling has three rules for everyone and one for a user. The model's prompt lacks the third, whatever it says.
func distilling(t *testing.T, prompt string) (*fixture.Workspace, func(least int) Result) {
	model := whettest.NewModel(t, "openai", func(a whettest.Asked) string {
		id := func(text string) string { return a.Data.Get(`rules.#(text=="` + text + `").id`).Raw }
		return fmt.Sprintf(`{"prompt":%q,"rules":[{"id":%s,"fate":"merged","quote":"Be brief","why":""},`+
			`{"id":%s,"fate":"merged","quote":"never swear","why":""},`+
			`{"id":%s,"fate":"kept","quote":"Tip your hat","why":""}]}`,
			prompt, id("Keep it short."), id("No cursing."), id("Tip your hat."))
	})
	w := fixture.New(t, model.YAML+"agents: {reed: {model_calls: true}}")
	w.Add(fixture.Conversation{System: appPrompt, Turns: fixture.Chat("Hi", "Howdy.")})
	stages.AddRules(t, w, "Keep it short.", "No cursing.", "Tip your hat.")
	stages.Approve(t, w, stages.Propose(t, w, trace.Change{Text: "Mention the mill.", Audience: "user:kael"}).ID)
	return w, func(least int) Result {
		return fixture.Must(Run(t.Context(), stages.Consult(w), fixture.Agent, least))(t)
	}
}

func TestOnlyRulesThatTheNewPromptShowsAreFolded(t *testing.T) {
	w, run := distilling(t, appPrompt+" Be brief, and never swear.")
	whettest.Contains(t, run(4).Note, "3 rules to fold")
	result := run(3)
	whettest.Contains(t, fmt.Sprint(result.Rules), "merged Be brief", "left out  The model did not show it",
		"left out  It is not for every conversation")
	fold := fixture.Must(change.Get(t.Context(), w.Store, result.ChangeID))(t).Fold
	if fold.Base != appPrompt || !slices.Equal(fold.Rules, []string{"Keep it short.", "No cursing."}) {
		t.Errorf("got %+v", fold)
	}
	whettest.Contains(t, run(1).Note, "still waits")
	w.Want("SELECT count(*) FROM spend", "1")
	w.Want("SELECT count(*) FROM spend WHERE sent LIKE '%the mill%'", "0")
}

func TestARewriteThatCollapsesIsDiscarded(t *testing.T) {
	w, run := distilling(t, "Be brief, and never swear.")
	whettest.Contains(t, run(1).Note, "it lost 4 of")
	w.Want("SELECT count(*) FROM changes WHERE kind = 'prompt'", "0")
}
