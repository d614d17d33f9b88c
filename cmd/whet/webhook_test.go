package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/whettest"
)

func TestWebhookAnnouncesEachThingOnce(t *testing.T) {
	t.Parallel()
	w, hook := whettest.New(t), whettest.NewUpstream(t, func(http.ResponseWriter, whettest.Request) {})
	w.Env = append(w.Env, "HOOK="+hook.URL+"/secret")
	w.Run("--dir", w.Dir, "demo")
	w.Config("webhook: {url_env: HOOK}")
	server := w.Serve()
	told := func(words string) (n int) {
		for _, r := range hook.Requests() {
			n += strings.Count(gjson.Get(r.Body, "text").Str, words)
		}
		return n
	}
	for _, signal := range []string{"Said <!channel> and `left`", "Wrote to the wrong ledger"} {
		server.Operator("POST", "/api/v1/signals", `{"agent":"reed","severity":"critical","evidence":"`+signal+`"}`)
		whettest.Eventually(t, signal, func() bool { return told(signal[:5]) > 0 })
	}
	for words, want := range map[string]int{"A harmful change was reverted": 1, "Critical pattern* in `reed`": 2, "<!channel>": 0, "&lt;!channel&gt;": 1} {
		if got := told(words); got != want {
			t.Errorf("%q was told %d times, want %d: %v", words, got, want, hook.Requests())
		}
	}
	whettest.Contains(t, hook.Last().Body, server.URL+"/patterns/p_", `"event":"critical_pattern"`)
}

func TestAHungOrFailingWebhookStopsNothing(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	defer close(release)
	hook := whettest.NewUpstream(t, func(w http.ResponseWriter, r whettest.Request) {
		if r.Path == "/hung" {
			<-release
		}
		w.WriteHeader(http.StatusNotFound)
	})
	withExamples(t, "webhook: {url: '"+hook.URL+"/hung', events: [waiting_change]}") // its cycle has to end
	whettest.Contains(t, hook.Last().Body, "A change waits for approval")

	w := whettest.New(t)
	w.Config("webhook: {url: '" + hook.URL + "/secret'}")
	w.Run("import", exampleLogs())
	server, page := w.Serve(), ""
	whettest.Eventually(t, "the failure is shown", func() bool {
		page = server.Operator("GET", "/", "").Body
		return strings.Contains(page, "HTTP 404")
	})
	if strings.Contains(page+server.Log(), "/secret") {
		t.Error("the webhook's URL was shown")
	}
}
