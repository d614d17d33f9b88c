package server_test

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whet/internal/server"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/live"
)

const chat = "/proxy/reed/local/v1/chat/completions"

const hello = `{"messages":[{"role":"user","content":"Hello"}]}`

func saysFine(w http.ResponseWriter, _ whettest.Request) {
	_, _ = io.WriteString(w, whettest.ChatReply(whettest.Say("assistant", "Fine.")))
}

func before(upstream *whettest.Upstream) server.Options {
	return server.Options{Upstreams: map[string]string{"local": upstream.URL}}
}

func TestTheProxyStoresAgainWhatWasErasedUnderIt(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	s := w.Serve(before(whettest.NewUpstream(t, saysFine)))
	s.Do("POST", chat, hello, "X-Whet-User", "kael")
	fixture.Must(w.App.Eraser().Forget(t.Context(), "kael", ""))(t)
	s.Do("POST", chat, hello, "X-Whet-User", "mira")
	s.Stop()
	w.Want("SELECT group_concat(user || ' ' || query) FROM turns", "mira Hello")
	if left, _ := filepath.Glob(w.Dir.Path("run", "lease-*")); len(left) > 0 {
		t.Errorf("a server that stopped left %v", left)
	}
}

func TestAForgottenConversationWithoutANameStaysForgotten(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	upstream := whettest.NewUpstream(t, whettest.Saying("Fine."))
	say := func(user string, messages ...string) {
		s := w.Serve(before(upstream))
		s.Do("POST", chat, whettest.Asking(messages...), "X-Whet-User", user)
		s.Stop()
	}
	say("kael", "My secret")
	say("kael", "Hello")
	say("mira", "Hello")
	fixture.Must(w.App.Eraser().Forget(t.Context(), "kael", ""))(t)
	say("kael", "My secret", "Fine.", "More")
	say("kael", "My secret", "Fine.", "More", "Fine.", "And more")
	say("orin", "Hello", "Fine.", "A stock opening")
	say("kael", "Afresh")
	w.Want("SELECT group_concat(query, ', ' ORDER BY started_at) FROM turns", "Hello, A stock opening, Afresh")
	w.Want("SELECT sum(count) FROM losses", "2")
}

func TestACallThatIsCutOffIsRecorded(t *testing.T) {
	t.Parallel()
	w, over := live.New(t, ""), make(chan struct{})
	defer close(over)
	opts := before(whettest.NewUpstream(t, func(w http.ResponseWriter, _ whettest.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, `data: {"choices":[{"index":0,"delta":{"content":"Half"}}]}`+"\n\n")
		w.(http.Flusher).Flush()
		<-over
	}))
	opts.Drain = time.Millisecond
	s := w.Serve(opts)
	s.Open(chat, `{"stream":true,`+hello[1:]).Until("Half")
	s.Stop()
	w.Want("SELECT status || ' ' || response FROM calls", "cancelled Half")
}

func TestAWorkspaceHasOneServerAtATime(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	first := w.Serve(server.Options{})
	_, err := server.Listen(t.Context(), w.App, server.Options{Listen: "127.0.0.1:0"})
	whettest.Contains(t, fmt.Sprint(err), "another server is running", first.URL)
	first.Stop()
	if url := w.Dir.ServerURL(); url != "" {
		t.Errorf("a server that stopped is still said to be at %s", url)
	}
	whettest.Contains(t, w.Serve(server.Options{}).Do("GET", "/healthz", "").Body, "ok")
}

func TestAnEditedConfigAndANewRuleReachTheProxy(t *testing.T) {
	t.Parallel()
	w, upstream := live.New(t, ""), whettest.NewUpstream(t, saysFine)
	s := w.Serve(server.Options{})
	w.Write("whet.yaml", "upstreams: {local: "+upstream.URL+"}")
	w.AddRule("reed", "", "Keep it short.")
	whettest.Eventually(t, "the rule is sent upstream", func() bool {
		return s.Do("POST", chat, hello).Status == http.StatusOK &&
			strings.Contains(upstream.Last().Body, "Keep it short.")
	})
}

func TestAServerPrunesOnSchedule(t *testing.T) {
	t.Parallel()
	w := live.New(t, "prune: {older_than: 30d}")
	w.Add(fixture.Conversation{At: time.Now().AddDate(-1, 0, 0), Turns: fixture.Chat("Long ago", "Noted.")})
	w.Add(fixture.Conversation{Turns: fixture.Chat("Today", "Noted.")})
	w.Serve(server.Options{})
	whettest.Eventually(t, "the server has pruned", func() bool {
		return w.Value("SELECT group_concat(query) FROM turns") == "Today"
	})
}
