package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/whettest"
)

const (
	appPrompt       = "You are Reed, a laconic Texan rancher."
	distilledPrompt = appPrompt + " Be brief, and never swear."
)

// distilling has a workspace with one conversation and three rules, of which the model accounts for two.
func distilling(t *testing.T, prompt, replayed string) (*whettest.Whet, *whettest.Server, *whettest.Upstream) {
	w := whettest.New(t)
	_, model := scriptedModel(t, w, "openai", func(a asked) string {
		if a.Stage == "" {
			return replayed
		}
		return fmt.Sprintf(`{"prompt":%q,"rules":[{"id":%s,"fate":"merged","quote":"Be brief","why":""},{"id":%s,"fate":"merged","quote":"never swear","why":""},`+
			`{"id":%s,"fate":"kept","quote":"Tip your hat","why":""}]}`, prompt, a.Data.Get("rules.0.id").Raw, a.Data.Get("rules.1.id").Raw, a.Data.Get("rules.2.id").Raw)
	})
	agent := whettest.NewUpstream(t, saying("Howdy."))
	w.Config(model + "agents: {reed: {model_calls: true}}\nupstreams: {local: " + agent.URL + "}")
	server := w.Serve()
	systemSent(server, agent, appPrompt)
	for _, rule := range []string{"Keep it short.", "No cursing.", "Tip your hat."} {
		w.Run("rules", "add", "--agent", "reed", rule)
	}
	return w, server, agent
}

// systemSent starts a conversation, and returns the system text that reached the provider.
func systemSent(server *whettest.Server, agent *whettest.Upstream, system string) string {
	server.Do("POST", "/proxy/reed/local/v1/chat/completions", `{"model":"m","messages":[`+whettest.Say("system", system)+","+whettest.Say("user", "Hi")+`]}`)
	return gjson.Get(agent.Last().Body, `messages.#(role=="system")#.content`).Raw
}

func TestADistilledPromptReplacesOnlyTheTextThatItWasMadeFrom(t *testing.T) {
	t.Parallel()
	w, server, agent := distilling(t, distilledPrompt, "Howdy.")
	whettest.Contains(t, w.Run("distill"), "0 regressions", "merged", "left out  The model did not show it")
	id := w.Value("SELECT id FROM changes WHERE kind = 'prompt' AND status = 'proposed'")
	w.Want("SELECT count(*) > 0 FROM spend WHERE stage = 'replay' AND sent LIKE '%never swear%' AND sent NOT LIKE '%No cursing%'", "1")
	w.Run("changes", "approve", id)
	w.Want("SELECT group_concat(text) FROM changes WHERE kind = 'rule' AND status = 'applied'", "Tip your hat.")
	whettest.Eventually(t, "the prompt is replaced", func() bool { return strings.Contains(systemSent(server, agent, appPrompt), distilledPrompt) })
	if sent := systemSent(server, agent, appPrompt); strings.Contains(sent, "No cursing.") || !strings.Contains(sent, "Tip your hat.") {
		t.Errorf("sent %s", sent)
	}
	w.Run("inspect", w.Value("SELECT id FROM turns ORDER BY started_at DESC LIMIT 1"), "--out", "seen")
	whettest.Contains(t, w.Read("seen/003-system-prompt.txt"), distilledPrompt)
	if sent := systemSent(server, agent, appPrompt+" It is Monday."); strings.Contains(sent, "never swear") || !strings.Contains(sent, "No cursing.") {
		t.Errorf("with another prompt, sent %s", sent)
	}
	w.Run("changes", "revert", id)
	w.Want("SELECT count(*) FROM changes WHERE kind = 'rule' AND status = 'applied'", "3")
	w.Run("versions", "restore", "--agent", "reed", "4")
	w.Want("SELECT count(*) FROM changes WHERE status = 'applied'", "2")
	w.Run("versions", "restore", "--agent", "reed", "3")
	w.Want("SELECT group_concat(kind) FROM changes WHERE status = 'applied'", "rule,rule,rule")
}

func TestADistillationThatRegressesIsNotApplied(t *testing.T) {
	t.Parallel()
	w, _, _ := distilling(t, distilledPrompt, leakedReply)
	w.Run("distill")
	id := w.Value("SELECT id FROM changes WHERE kind = 'prompt'")
	whettest.Contains(t, w.Try("", "changes", "approve", id, "--audience", "user:kael").Stderr, "shows a regression")
	w.Want("SELECT audience FROM changes WHERE kind = 'prompt'", "everyone")
}

func TestARuleOnTrialIsNotDistilled(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	_, model := scriptedModel(t, w, "openai", criticAnswering(findsLeak))
	w.Config(model + "agents: {reed: {model_calls: true, auto_apply: 0.85, holdback: 0.2}}")
	w.Write(".whet/agents/reed/identity.md", appPrompt)
	importLines(w, said("reed", "tyler", 1, "Hi", leakedReply, ""))
	w.Run("cycle")
	whettest.Contains(t, w.Run("distill"), "0 rules to fold", "still on trial")
}
