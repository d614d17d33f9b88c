package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/whettest"
)

func TestAKnowledgeTreeIsGivenByTopicAndItsEditsExportAsAPatch(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	agent := whettest.NewUpstream(t, saying("I don't know."))
	w.Config("upstreams: {local: " + agent.URL + "}")
	w.Write("docs/shop/Refunds.md", "\uFEFF# Refunds\r\n\r\nMoney comes back in 5 days.\r\n")
	w.Write("docs/logistics.md", "# Logistics\n\nA parcel arrives within a week.\n")
	whettest.Contains(t, w.Run("knowledge", "add", "docs", "--agent", "clerk"), "Applied 2 stems")
	whettest.Contains(t, w.Run("knowledge", "add", "docs"), "Applied 0 stems", "2 unchanged")
	server := w.Serve()
	ask := func(question string) string {
		server.Do("POST", "/proxy/clerk/local/v1/chat/completions", `{"model":"m","messages":[`+whettest.Say("user", question)+`]}`)
		return gjson.Get(agent.Last().Body, "messages").Raw
	}
	if sent := ask("Can I get a refund?"); !strings.Contains(sent, "5 days") || strings.Contains(sent, "parcel") || strings.Contains(sent, `"system"`) {
		t.Errorf("sent %s", sent)
	}
	for _, question := range []string{"Will my parcel come this week?", "Is there a warranty on lamps?", "How long is the warranty?"} {
		ask(question)
	}
	whettest.Contains(t, w.Run("knowledge"), "never", `would match 1 as "Logistics; parcel, week"`, "a stem on: warranty (2 fumbled questions)")
	w.Run("changes", "approve", whettest.JSON[[]string](w, "knowledge", "describe")[0])
	whettest.Eventually(t, "the stem matches", func() bool { return strings.Contains(ask("Where is my parcel?"), "within a week") })

	const file = ".whet/agents/clerk/knowledge/shop/Refunds.md"
	w.Write(file, strings.Replace(w.Read(file), "5 days", "3 days", 1))
	id := w.Value("SELECT id FROM changes WHERE status = 'proposed' AND author = 'file' AND replaces IS NOT NULL")
	if patch := w.Run("knowledge", "patch"); patch != "" || !strings.Contains(w.Read(file), "3 days") {
		t.Errorf("an edit that waits was overwritten or exported: %s", patch)
	}
	w.Run("changes", "approve", id)
	whettest.Contains(t, w.Run("knowledge", "patch"), "--- a/shop/Refunds.md", " \uFEFF# Refunds\r\n \r\n-Money comes back in 5 days.\r\n+Money comes back in 3 days.\r\n")
	w.Run("changes", "revert", id)
	whettest.Contains(t, w.Read(file), "5 days")
}

func TestCurationsGraduateOnce(t *testing.T) {
	t.Parallel()
	for _, consent := range []bool{false, true} {
		w := whettest.New(t)
		_, model := scriptedModel(t, w, "openai", func(a asked) string {
			var filed []string
			for _, note := range a.Data.Get("notes").Array() {
				filed = append(filed, fmt.Sprintf(`{"note":%s,"fact":%s,"stem":"../Travel","description":"travel costs"}`, note.Get("note").Raw, note.Get("text").Raw))
			}
			return `{"filed":[` + strings.Join(filed, ",") + `]}`
		})
		w.Config(model + fmt.Sprintf("agents: {clerk: {model_calls: %t}}", consent))
		w.Run("knowledge", "add", w.Write("office.md", "# Office\nThe office opens at 9 on weekdays.\nThe canteen seats 40 people.\n"))
		server := w.Serve()
		for _, fact := range []string{"Travel is filed under Operations.", "Travel is filed under operations!", "On weekdays the office opens at 9.", "The canteen seats 40 people no more."} {
			if r := server.Do("POST", "/api/v1/events", `{"agent":"clerk","kind":"fact","text":"`+fact+`"}`, "X-Whet-Token", whettest.AgentToken); r.Status/100 != 2 {
				t.Fatalf("%+v", r)
			}
		}
		whettest.Contains(t, w.Run("knowledge", "graduate"), "4 new curations, of which 2 were known", "- Travel is filed under Operations.", "seems to contradict")
		whettest.Contains(t, w.Run("knowledge", "graduate"), "0 new curations")
		w.Want("SELECT count(*) FROM spend", map[bool]string{false: "0", true: "1"}[consent])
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
