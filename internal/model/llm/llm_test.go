package llm

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/workspace"
)

type finding struct {
	Kind  string   `json:"kind"`
	Rules []string `json:"rules"`
}

const good = `{"kind":"leak","rules":["Never guess."]}`

var question = Request{Agent: "reed", Stage: "critic", System: "Review.", MaxTokens: 100, Enums: map[string][]string{"kind": {"leak", "none"}},
	Messages: []trace.Message{trace.TextMessage(trace.RoleUser, "Hello")}}

func newClient(t *testing.T, yaml string) *Client {
	t.Helper()
	cfg, err := config.Parse([]byte(yaml + "\nagents: {reed: {model_calls: true}}"))
	if err != nil {
		t.Fatal(err)
	}
	st, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "whet.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = st.Close() })
	c := New(st, cfg)
	c.backoff = time.Millisecond
	return c
}

func outcomes(t *testing.T, c *Client) string {
	t.Helper()
	all, err := store.Column[string](t.Context(), c.st, "SELECT outcome FROM ledger ORDER BY rowid")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(all, " ")
}

func chat(text, finish string) string {
	return strings.Replace(whettest.ChatReply(whettest.Say("assistant", text)), `"stop"`, `"`+finish+`"`, 1)
}

// script answers with each body in turn. A number is a status.
func script(t *testing.T, bodies ...string) *whettest.Upstream {
	var n atomic.Int64
	return whettest.NewUpstream(t, func(w http.ResponseWriter, _ whettest.Request) {
		body, status := bodies[min(int(n.Add(1)), len(bodies))-1], 0
		if _, err := fmt.Sscanf(body, "%d", &status); err == nil {
			w.Header().Set("Retry-After-Ms", "1")
			w.WriteHeader(status)
		}
		_, _ = io.WriteString(w, body)
	})
}

func TestEndingsAreDistinct(t *testing.T) {
	for name, tc := range map[string]struct {
		answers []string
		want    string
	}{
		"fenced":       {[]string{chat("```json\n"+good+"\n```", "stop")}, "ok"},
		"cut once":     {[]string{chat(`{"findings":[{"rule":"Never guess`, "length"), chat(good, "stop")}, "truncated ok"},
		"empty at cut": {[]string{chat("", "length")}, "truncated truncated"},
		"off schema":   {[]string{chat(`{"kind":"other","rules":[]}`, "stop")}, "malformed malformed"},
		"refusal":      {[]string{whettest.ChatReply(`{"role":"assistant","content":null,"refusal":"No."}`)}, "refused"},
		"overloaded":   {[]string{"429", "503", chat(good, "stop")}, "error error ok"},
		"down":         {[]string{"500"}, "error error error"},
		"bad request":  {[]string{"400"}, "error"},
	} {
		t.Run(name, func(t *testing.T) {
			upstream := script(t, tc.answers...)
			c := newClient(t, "model: {name: m, base_url: "+upstream.URL+"}")
			answer, err := Ask[finding](t.Context(), c, question)
			if got := outcomes(t, c); got != tc.want {
				t.Errorf("outcomes %q, want %q", got, tc.want)
			}
			if ok := strings.HasSuffix(tc.want, "ok"); ok != (err == nil) || ok != (answer.Kind == "leak") {
				t.Errorf("got %+v, %v", answer, err)
			}
			if strings.HasPrefix(tc.want, "truncated") && gjson.Get(upstream.Last().Body, "max_tokens").Int() <= 100 {
				t.Error("the retry has no larger limit")
			}
		})
	}
}

func TestNothingIsSentUnasked(t *testing.T) {
	upstream := script(t, chat(good, "stop"))
	t.Setenv("OPENAI_API_KEY", "sk-in-the-environment")
	c := newClient(t, "model: {name: m, base_url: "+upstream.URL+"}")
	other, private := question, question
	other.Agent, private.Sensitive = "sable", true
	_, noModel := newClient(t, "").Complete(t.Context(), question)
	_, noConsent := c.Complete(t.Context(), other)
	_, noEmbedding := c.Embed(t.Context(), Embedding{Agent: "sable", Endpoint: *c.cfg.Model, Texts: []string{"x"}})
	_, sensitive := c.Complete(t.Context(), private)
	if !errors.Is(noModel, ErrNoModel) || !errors.Is(noConsent, ErrNoConsent) || !errors.Is(noEmbedding, ErrNoConsent) ||
		!errors.Is(sensitive, ErrSensitive) || len(upstream.Requests()) > 0 {
		t.Fatalf("%v; %v; %v; %v; %d requests", noModel, noConsent, noEmbedding, sensitive, len(upstream.Requests()))
	}
	if _, err := c.Complete(t.Context(), question); err != nil || upstream.Last().Header.Get("Authorization") != "" {
		t.Errorf("a key that whet.yaml does not name was sent, or: %v", err)
	}
}

func TestBudgetHoldsUnderConcurrency(t *testing.T) {
	for budget, within := range map[string]func(Spent) bool{
		"daily_calls: 5":     func(s Spent) bool { return s.DayCalls == 5 },
		"daily_tokens: 1000": func(s Spent) bool { return s.DayTokens > 0 && s.DayTokens <= 1000 },
		"monthly_usd: 0.03":  func(s Spent) bool { return s.MonthUSD > 0 && s.MonthUSD <= 0.03 },
	} {
		upstream := script(t, chat(good, "stop"))
		c := newClient(t, "model: {name: unpriced, base_url: "+upstream.URL+"}\nbudget: {"+budget+"}")
		var (
			calls   sync.WaitGroup
			refused atomic.Int64
		)
		for range 40 {
			calls.Go(func() {
				if _, err := c.Complete(t.Context(), question); errors.Is(err, ErrBudget) {
					refused.Add(1)
				}
			})
		}
		calls.Wait()
		spent, err := SpentBy(t.Context(), c.st, time.Now())
		if sent := int64(len(upstream.Requests())); err != nil || !within(spent) || sent != spent.DayCalls || refused.Load() != 40-sent || sent == 40 {
			t.Errorf("%s: spent %+v, %d sent, %d refused, %v", budget, spent, sent, refused.Load(), err)
		}
		if priced, _ := store.Value[int](t.Context(), c.st, "SELECT count(cost_usd) FROM spend"); priced > 0 {
			t.Error("an unknown cost reads as a number")
		}
	}
}

func TestProviders(t *testing.T) {
	t.Setenv("TEST_KEY", "key-1234")
	for provider, tc := range map[string]struct{ answer, path, header, schema string }{
		"openai": {chat(good, "stop"), "/v1/chat/completions", "Authorization", "response_format.json_schema.schema"},
		"anthropic": {`{"content":[{"type":"text","text":` + whettest.Quote(good) + `}],"stop_reason":"end_turn"}`,
			"/v1/messages", "X-Api-Key", "output_config.format.schema"},
	} {
		upstream := script(t, tc.answer)
		c := newClient(t, "model: {provider: "+provider+", name: m, key_env: TEST_KEY, base_url: "+upstream.URL+"}")
		if answer, err := Ask[finding](t.Context(), c, question); err != nil || answer.Rules[0] != "Never guess." {
			t.Fatalf("%s: %+v, %v", provider, answer, err)
		}
		sent := upstream.Last()
		whettest.Contains(t, sent.Path+" "+sent.Header.Get(tc.header), tc.path+" ", "key-1234")
		whettest.Contains(t, gjson.Get(sent.Body, tc.schema).Raw, `"additionalProperties":false`, `"enum":["leak","none"]`, `"type":"array"`)
	}
}

func TestCommands(t *testing.T) {
	c := newClient(t, `model: {provider: command, command: [sh, -c, "tr a-z A-Z"]}`)
	if reply, err := c.Complete(t.Context(), question); err != nil || reply.Message.Text() != "REVIEW.\n\nHELLO" {
		t.Errorf("got %q, %v", reply.Message.Text(), err)
	}
	// This stands in for the client, in its documented output format.
	c = newClient(t, `model: {provider: claude-code, command: [sh, -c, 'echo "{\"subtype\":\"success\",\"is_error\":true,\"result\":\"$*\"}"', sh]}`)
	if _, err := c.Complete(t.Context(), question); err == nil || !strings.Contains(err.Error(), "--no-session-persistence") {
		t.Errorf("got %v", err)
	}
}

func TestAnAnswerThatFailsIsNotUsedInPart(t *testing.T) {
	upstream := script(t, chat(`{"name":"half","count":1e30}`, "stop"))
	answer, err := Ask[struct {
		Name  string `json:"name"`
		Count int    `json:"count"`
	}](t.Context(), newClient(t, "model: {name: m, base_url: "+upstream.URL+"}"), question)
	if err == nil || answer.Name != "" {
		t.Errorf("got %+v, %v", answer, err)
	}
}

func TestAPromptIsReadAsAnEditorSavedIt(t *testing.T) {
	dir := workspace.Dir(t.TempDir())
	if err := workspace.WriteFile(dir.Path("prompts", "critic.tmpl"), []byte("\xff\xfeA\x00\r\x00\n\x00B\x00")); err != nil {
		t.Fatal(err)
	}
	if text, err := Prompt(dir, nil, "critic", nil); err != nil || text != "A\nB" {
		t.Errorf("got %q, %v", text, err)
	}
}
