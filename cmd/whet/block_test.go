package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"whet/internal/store"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/strict"
)

const (
	runsNPM      = `commands.exists(c, c[0] == "npm")`
	blockMessage = "Do it the other way."
)

func block(t *testing.T, w *whettest.Whet, agent, tool, forbid string) {
	t.Helper()
	w.Run("checks", "add", "--agent", agent, "--tool", tool, "--forbid", forbid, "--mode", "block", blockMessage)
}

// mending is a model that runs npm until it is told not to.
func mending(_ int, r whettest.Request) strict.Answer {
	switch {
	case strings.Contains(r.Body, "done"):
		return strict.Answer{Text: "Installed."}
	case strings.Contains(r.Body, blockMessage):
		return strict.Answer{Calls: []strict.Call{strict.Shell("yarn")}}
	}
	return strict.Answer{Text: "One moment.", Calls: []strict.Call{strict.Shell("npm install")}}
}

func TestABlockOutlivesAKillBetweenTheAsks(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	block(t, w, "reed", "bash", runsNPM)
	asking, killed := make(chan struct{}), make(chan struct{})
	provider := strict.NewProvider(t, func(n int, r whettest.Request) strict.Answer {
		if n == 2 {
			close(asking)
			<-killed
		}
		return mending(n, r)
	})
	server := w.Serve("--upstream", "local="+provider.URL)
	client := strict.Client{T: t, API: &strict.Anthropic, Base: "/proxy/reed/local", Stream: true}
	first := client
	stream := server.Open(client.Base+"/v1/messages", first.Request("Install it."))
	<-asking
	server.Kill()
	close(killed)
	if got, _ := stream.ReadString(0); strings.Contains(got, "tool_use") || strings.Contains(got, "message_stop") {
		t.Errorf("the client got %s", got)
	}
	w.Want("SELECT count(*) || ' ' || sum(input_tokens) FROM calls", "1 100")
	w.Want("SELECT blocked FROM tool_calls JOIN signals s ON tool_call_id = tool_calls.id WHERE s.kind = 'breach'", "1")

	client.Server = w.Serve("--upstream", "local="+provider.URL)
	if got := client.Next("Install it."); got.Commands() != "yarn" || client.Next("").Text != "Installed." {
		t.Errorf("the retry got %s", got.Raw)
	}
	w.Run("cycle") // whose watch must find nothing new
	w.Want("SELECT count(*) || ' ' || count(DISTINCT pattern_id) FROM signals WHERE kind = 'breach'", "2 1")
	page := "/conversations/" + w.Value("SELECT conversation_id FROM tool_calls WHERE NOT blocked")
	whettest.Contains(t, client.Server.Operator("GET", page, "").Body, "npm install", "It never ran", blockMessage,
		"called bash, which the checks allowed")
}

func TestAGatewayBlocks(t *testing.T) {
	t.Parallel()
	cluster := fixture.Must(kfake.NewCluster(kfake.NumBrokers(1)))(t)
	t.Cleanup(cluster.Close)
	role := func(args ...string) []string {
		return slices.Concat([]string{"fleet"}, args, []string{"--json", "--brokers", cluster.ListenAddrs()[0]})
	}
	control := whettest.New(t)
	control.Run(role("topics", "--partitions", "1")...)
	control.Start(role("control", "--listen", "127.0.0.1:0")...)
	whettest.New(t).Background(role("detect")...)
	provider := strict.NewProvider(t, mending)
	gateway := whettest.New(t).Start(role("gateway", "--listen", "127.0.0.1:0", "--upstream", "local="+provider.URL)...)
	block(t, control, "reed", "bash", runsNPM)
	whettest.Eventually(t, "the gateway has the check", func() bool {
		return strings.Contains(gateway.Do("POST", "/api/v1/agents/reed/permit",
			`{"tool":"bash","args":{"command":"npm ci"}}`).Body, `"allowed":false`)
	})
	client := strict.Client{T: t, API: &strict.Chat, Server: gateway, Base: "/proxy/reed/local", Stream: true}
	if got := client.Next("Install it."); got.Commands() != "yarn" {
		t.Errorf("the client got %s", got.Raw)
	}
	whettest.Eventually(t, "the control node has the block", func() bool {
		return control.Value(`SELECT sum(blocked) FROM tool_calls t JOIN signals ON tool_call_id = t.id`) == "1"
	})
}

func TestTheHookDeniesWhileTheStoreIsLocked(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	block(t, w, "shop", "Bash", runsNPM)
	const call = `{"type":"tool_use","id":"t1","name":"Bash","input":{"command":"npm ci"}}`
	lines := claudeLine("s1", 1, "user", whettest.Say("user", "Install it.")) +
		claudeLine("s1", 2, "assistant", `{"id":"m1","role":"assistant","content":[`+call+`]}`)
	w.Write("projects/-src-shop/s1.jsonl", lines)
	callHook(t, w, "SessionStart", "")
	var reason string
	updateStore(t, w, func(*store.Tx) error {
		out := callHook(t, w, "PreToolUse", `,"tool_name":"Bash","tool_input":{"command":"npm ci"}`)
		reason = out.Get("permissionDecisionReason").Str
		whettest.Contains(t, out.Raw, `"deny"`, blockMessage)
		return nil
	})
	w.Run("import", w.Write("projects/-src-shop/s1.jsonl",
		lines+claudeLine("s1", 3, "user", `{"role":"user","content":[`+
			`{"type":"tool_result","tool_use_id":"t1","is_error":true,"content":`+whettest.Quote(reason)+`}]}`)))
	w.Run("cycle")
	w.Want("SELECT group_concat(kind || ' ' || blocked) FROM tool_calls t JOIN signals ON tool_call_id = t.id",
		"breach 1")
}
