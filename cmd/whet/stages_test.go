package main

import (
	"fmt"
	"strings"
	"testing"

	"whet/internal/whettest"
)

func TestATitleKeepsANameThatEverySignalHas(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	var lines []string
	for i, failure := range []string{"No module named 'yaml'", "No module named 'yaml'", "KeyError: 'price'", "KeyError: 'stock'", "user 'mia_3668' is locked out"} {
		lines = append(lines, fmt.Sprintf(`{"messages":[%s,%s,{"role":"tool","tool_call_id":"call_9","content":%s},%s]}`+"\n",
			whettest.Say("user", fmt.Sprint("Task ", i)), toolCall("python", "{}"), whettest.Quote("Error: "+failure), whettest.Say("assistant", "It failed.")))
	}
	importLines(w, lines...)
	w.Run("cycle")
	whettest.Contains(t, w.Value("SELECT group_concat(title, '|') FROM patterns"), "No module named 'yaml'", "KeyError: …", "user … is locked out")
}

func TestARuleThatComesBackIsWithheldFromNobody(t *testing.T) {
	t.Parallel()
	w := withExamples(t, "agents: {bookshop: {holdback: 0.5}}")
	rule := changeAbout(w, "YYYY-MM-DD")
	w.Run("changes", "approve", rule)
	edited := whettest.JSON[whettest.Row](w, "changes", "edit", rule, "Write dates in ISO form.").Str("id")
	w.Run("changes", "approve", edited) // which ends the first rule's trial
	w.Run("changes", "revert", edited)
	w.Want("SELECT change_id || ' ' || holdback FROM version_entry WHERE number = (SELECT max(number) FROM version)", rule+" 0.0")
}

func TestReplaySkipsTheTurnsOfAPatternThatGotNoReply(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	var lines []string
	for i, ending := range []string{"", "", "," + whettest.Say("assistant", "Sorry, it opens at 9.")} {
		lines = append(lines, fmt.Sprintf(`{"user":"u%d","messages":[%s,%s,%s%s]}`+"\n", i, whettest.Say("user", fmt.Sprint("When does shop ", i, " open?")),
			whettest.Say("assistant", "At noon."), whettest.Say("user", "No, that's wrong. I told you to check the opening hours."), ending))
	}
	importLines(w, lines...)
	w.Run("cycle")
	w.Want("SELECT count(*) FROM signals WHERE kind = 'user_correction'", "3")
	pattern := w.Value("SELECT id FROM patterns WHERE kind = 'user_correction'")
	if rows := w.Rows("replay", "--pattern", pattern, "--times", "1", "--command", `echo '{"response":"At 9."}'`); len(rows) != 1 {
		t.Errorf("replayed %v", rows)
	}
}

func TestReplayRedactsTheIdentityThatStandsInForAPrompt(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	upstream, model := scriptedModel(t, w, "openai", func(asked) string { return "Hello." })
	w.Config(model + "redact: {patterns: ['PIN-\\d+']}\nagents: {reed: {model_calls: true}}")
	importLines(w, said("reed", "ana", 1, "Hi", "Hello.", ""))
	w.Write(".whet/agents/reed/identity.md", "You keep the till, whose code is PIN-4711.")
	w.Run("replay", w.Value("SELECT id FROM turns"), "--times", "1")
	if sent := upstream.Last().Body; !strings.Contains(sent, "You keep the till") || strings.Contains(sent, "4711") {
		t.Errorf("sent %s", sent)
	}
}

func TestAFactMarkedSensitiveInWordsStaysHere(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	upstream, model := scriptedModel(t, w, "openai", func(asked) string { return `{"filed":[]}` })
	w.Config(model + "agents: {clerk: {model_calls: true}}")
	event := `{"agent":"clerk","kind":"fact","text":"The owner is ill.","meta":{"sensitive":"true"}}`
	if r := w.Serve().Do("POST", "/api/v1/events", event, "X-Whet-Token", whettest.AgentToken); r.Status/100 != 2 {
		t.Fatalf("%+v", r)
	}
	whettest.Contains(t, w.Run("knowledge", "graduate", "--agent", "clerk"), "1 new curation")
	if sent := upstream.Requests(); len(sent) > 0 {
		t.Errorf("sent %s", sent[0].Body)
	}
}

func TestSearchShowsTheMatchInAnyScript(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	importLines(w, said("reed", "ana", 1, strings.Repeat("Слово за словом. ", 30)+"Где Москва?", "Там.", ""))
	whettest.Contains(t, w.Run("search", "москва", "--json"), "Где Москва?")
}

func TestAGeneDefaultMayBeAnyYAMLNumber(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	spec := w.Write("tune.yaml", "command: x\ngenome: {a: {type: real, min: 0, max: 1, default: .5}, b: {type: int, min: 0, max: 9, default: +3}}")
	whettest.Contains(t, w.Run("tune", "genome", spec), `{"a":0.5,"b":3}`)
}
