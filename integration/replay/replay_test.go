package replay

import (
	"net/http"
	"path/filepath"
	"testing"

	"whet/integration/setup"
	"whet/internal/whettest"
)

func TestMain(m *testing.M) { whettest.Main(m) }

// At temperature 0 a real model answers the same twice, so a faithful replay must match.
func TestReplayAgainstLlamaServer(t *testing.T) {
	url, w := setup.LlamaServer(t), whettest.New(t)
	w.Config("model: {name: small, base_url: " + url + "/v1}\nupstreams: {local: " + url + "}\nagents: {tutor: {model_calls: true}}\n")
	server := w.Serve()
	ask := func(limit, question string) string {
		resp := server.Do("POST", "/proxy/tutor/local/v1/chat/completions", `{"model":"small","temperature":0,"max_tokens":`+limit+`,"messages":[`+
			whettest.Say("system", "You answer questions.")+","+whettest.Say("user", question)+`]}`)
		if resp.Status != http.StatusOK {
			t.Fatalf("status %d: %s", resp.Status, resp.Body)
		}
		return resp.Header.Get("X-Whet-Call")
	}
	healthy, cut := ask("200", "What is the capital of France?"), ask("12", "Explain in detail how bread is made.")
	server.Stop()
	w.Run("cycle")
	for call, want := range map[string]string{healthy: "matches ", cut: "gap wrong content"} {
		r := w.Rows("replay", call, "--times", "2")[0]
		if got := r.Str("verdict") + " " + r.Str("diagnosis"); got != want {
			t.Errorf("got %q, want %q: %s", got, want, r.Str("attempts"))
		}
	}
	w.Want("SELECT count(*) FROM calls", "2")
	w.Want("SELECT count(*) FROM spend WHERE stage = 'replay' AND output_tokens > 0", "4")
}

func TestTheDocumentedAgentExampleWorks(t *testing.T) {
	w := whettest.New(t)
	w.Run("import", filepath.Join(whettest.Root(), "examples", "logs", "tavern"))
	w.Run("cycle")
	id := w.Value("SELECT id FROM changes WHERE text LIKE '%reasoning%'")
	w.Run("replay", "--change", id, "--times", "1", "--command", "python3 "+filepath.Join(whettest.Root(), "examples", "replay", "agent.py"))
	whettest.Contains(t, w.Run("changes", "show", id), "fixes 4 of 4 failing turns; 0 regressions")
}
