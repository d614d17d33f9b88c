package main

import (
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
