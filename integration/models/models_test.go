package models

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"whet/integration/setup"
	"whet/internal/whettest"
)

func TestMain(m *testing.M) { whettest.Main(m) }

// bounded passes requests on to a server, with a limit added to each string and list of the answer's schema.
// Left alone, a small model repeats itself until it runs out of tokens.
func bounded(t *testing.T, server string) string {
	t.Helper()
	target, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	// The copy of the schema in the prompt has its quotes escaped, and so stays as it is.
	limits := strings.NewReplacer(`"type":"string"}`, `"type":"string","maxLength":24}`, `"type":"array"`, `"type":"array","maxItems":1`)
	relay := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		if r.In.ContentLength == 0 {
			return
		}
		body, err := io.ReadAll(r.In.Body)
		if err != nil {
			t.Error(err)
		}
		text := limits.Replace(string(body))
		r.Out.Body, r.Out.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
	}})
	t.Cleanup(relay.Close)
	return relay.URL
}

// A model this small proves that a real server accepts each stage's schema and that its answers can be read. Its judgement is worthless.
func TestEveryStageCompletesAgainstLlamaServer(t *testing.T) {
	// Flash attention is slower on a CPU.
	base, w := bounded(t, setup.LlamaServer(t, "--temp", "0", "--flash-attn", "off")), whettest.New(t)
	w.Config("model: {name: smol, base_url: " + base + "/v1, context_tokens: 4096}\nagents: {reed: {model_calls: true, triggers: {filter_hit: false}, replay: {command: 'echo {}'}}}\n")
	w.Write(".whet/agents/reed/identity.md", "You are Reed, a rancher.")
	w.Write(".whet/taxonomy.yaml", "- {kind: reasoning_leak, severity: critical, description: Shows its planning.}\n") // most of the time goes on reading
	server := w.Serve()
	for _, post := range [][2]string{
		{"turns", `{"agent":"reed","conversation":"c","user":"kael","query":"The mill burned.","response":"Plan: be kind. A pity."}`},
		{"follow-ups", `{"agent":"reed","conversation":"c","text":"Only the barn burned."}`},
		{"events", `{"agent":"reed","kind":"fact","text":"The well is dry."}`},
	} {
		if r := server.Operator(http.MethodPost, "/api/v1/"+post[0], post[1]); r.Status/100 != 2 {
			t.Fatalf("%s: %+v", post[0], r)
		}
	}
	server.Stop()
	w.Run("rules", "add", "--agent", "reed", "Be brief.")
	whettest.Contains(t, w.Run("doctor"), "It offers smol")
	for _, command := range []string{"review critic", "review", "review challenge " + w.Value("SELECT id FROM turns"), "review follow-ups", "knowledge graduate", "distill", "evolve"} {
		r := w.Try("", strings.Fields(command)...)
		t.Logf("whet %s:\n%s", command, r.Stdout)
		if r.Code != 0 {
			t.Errorf("whet %s exited %d: %s", command, r.Code, r.Stderr)
		}
	}
	// The model seldom quotes well enough to leave anything to synthesise.
	items := `{"items":[{"category":"thread","turn":1,"quote":"The barn","text":"The barn is to be rebuilt."}]}`
	w.Config("model: {name: smol, base_url: " + base + "/v1, context_tokens: 4096}\nagents: {reed: {model_calls: true}}\n" +
		"stage_models: {extract: {provider: command, command: [cat, " + w.Write("items.json", items) + "]}}")
	w.Run("import", w.Write("log.jsonl", `{"agent":"reed","user":"kael","user_message":"The barn needs rebuilding.","response":"I will help."}`))
	t.Log(w.Run("evolve"))
	t.Log(w.Run("sql", "SELECT stage, outcome, input_tokens, output_tokens FROM spend"))
	w.Want("SELECT count(*) FROM spend WHERE outcome <> 'ok'", "0")
	w.Want("SELECT group_concat(DISTINCT stage ORDER BY stage) FROM spend WHERE outcome = 'ok' AND output_tokens > 0",
		"challenge,critic,distill,extract,follow-ups,graduate,review,synthesise")
}
