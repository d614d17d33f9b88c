package wire

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/refuse"
)

// builders has the dialects of Whet's own calls, each with its most exacting model.
var builders = map[*Dialect]string{&Chat: "gpt-5", &Responses: "gpt-5.6", &Anthropic: "claude-opus-5", &Gemini: "m"}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// messyHistory is as logs are: calls without results, results without calls, ids that recur, and empty messages.
// Each text that is not blank has a word of its own.
func messyHistory(random *rand.Rand) (history []trace.Message, words []string) {
	text := func() string {
		if random.IntN(5) == 0 {
			return pick(random, "", " \n")
		}
		words = append(words, fmt.Sprintf("w%03d", len(words)))
		return words[len(words)-1] + pick(random, "", ` "é" \`, "\n<b>\x00")
	}
	for range random.IntN(8) {
		m := trace.Message{Role: pick(random, trace.RoleUser, trace.RoleAssistant, trace.RoleTool, trace.RoleSystem)}
		for range random.IntN(4) {
			p := trace.Part{Type: pick(random, trace.PartText, trace.PartToolCall, trace.PartToolResult)}
			if p.Type != trace.PartText {
				p.ID, p.Name = pick(random, "", "a", "b", "call00001", "f.g:1"), pick(random, "bash", "read")
			}
			if p.Type == trace.PartToolCall {
				p.Text = pick(random, "", "{}", `{"a":1}`, `{"a":`, "[1]")
			} else {
				p.Text, p.IsError = text(), p.Type == trace.PartToolResult && random.IntN(2) == 0
			}
			m.Parts = append(m.Parts, p)
		}
		history = append(history, m)
	}
	return history, words
}

func TestAnyHistoryIsBuiltAsItsProviderTakesItAndLosesNoText(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 1))
	tools := ReadTools(`[{"name":"bash","input_schema":{"type":"object"}},{"name":"read"},{"name":"read"}]`)
	for range 400 {
		history, words := messyHistory(random)
		before := fmt.Sprint(history)
		for d, model := range builders {
			path, body := d.Build(Draft{Model: model, Messages: history, Tools: tools, MaxTokens: 1 + random.IntN(99)})
			if fault := refuse.At("/v1" + path).Fault(body); fault != "" || fmt.Sprint(history) != before {
				t.Fatalf("%s: %s\n%s\nfrom %s", d.Name, fault, body, before)
			}
			req, _ := d.Split(body)
			var read string
			for _, raw := range slices.Concat(req.System, req.Messages) {
				read += fmt.Sprint(d.Message(raw).Parts)
			}
			got := regexp.MustCompile(`w\d{3}`).FindAllString(read, -1)
			if !slices.Equal(slices.Sorted(slices.Values(got)), words) {
				t.Fatalf("%s reads back %q from\n%s\nfrom %s", d.Name, got, body, before)
			}
		}
	}
}

// replayOf returns a request as replay would draft it for d.
func replayOf(d, recorded *Dialect, req Request) Draft {
	settings := Settings{recorded, req.Params}
	draft := Draft{Model: "m", Tools: ReadTools(req.Tools), Params: d.Carry(settings),
		MaxTokens: 1024 + settings.ThinkingBudget()}
	for _, raw := range req.Messages {
		m := recorded.Message(raw)
		m.Parts = slices.DeleteFunc(m.Parts, func(p trace.Part) bool {
			return p.Type == trace.PartReasoning || p.Type == trace.PartOther
		})
		draft.Messages = append(draft.Messages, m)
	}
	return draft
}

func TestRealRequestsCanBeReplayedInEveryDialect(t *testing.T) {
	files, _ := filepath.Glob(whettest.Data(t, "exchanges", "*", "*", "meta.json"))
	replayed := 0
	for _, file := range files {
		meta, _ := os.ReadFile(file)
		request, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "request.json"))
		path := gjson.GetBytes(meta, "path").Str
		recorded := For(path)
		req, err := recorded.Split(string(request))
		if err != nil || gjson.GetBytes(meta, "status").Int() != 200 {
			continue
		}
		for d := range builders {
			if d == recorded && refuse.At(path).Fault(string(request)) != "" {
				continue // it has a compatible server's own parameters
			}
			replayed++
			path, body := d.Build(replayOf(d, recorded, req))
			if fault := refuse.At("/v1" + path).Fault(body); fault != "" {
				t.Errorf("%s in %s: %s", filepath.Dir(file), d.Name, fault)
			}
		}
	}
	if t.Log(replayed, "replays"); replayed == 0 {
		t.Error("none was replayed")
	}
}

func TestWhatAReplayCarries(t *testing.T) {
	const (
		hosted = `{"input":"Hi","store":true,"previous_response_id":"r","tools":[{"type":"web_search"},` +
			`{"type":"function","name":"f"}],"tool_choice":{"type":"web_search"},"reasoning":{"effort":"low"}}`
		codex = `{"input":[{"type":"additional_tools","tools":[{"type":"custom","name":"patch"},{"type":"namespace",` +
			`"name":"web","tools":[{"type":"function","name":"get"}]}]},{"role":"user","content":"Hi"}]}`
		loose = `{"messages":[],"temperature":0.2,"tools":[{"name":"f","strict":true,"input_schema":{"type":"object",` +
			`"properties":{"a":{}},"additionalProperties":false}}]}`
	)
	for _, c := range []struct {
		from, to            *Dialect
		request, read, want string
	}{
		{&Responses, &Responses, hosted, "[store,previous_response_id,tools.#.name,tool_choice,reasoning.effort]",
			`[false,["f"],"low"]`},
		{&Responses, &Chat, hosted, "[reasoning_effort,reasoning]", `["low"]`},
		{&Responses, &Responses, codex, "[tools.#.type,tools.1.tools.0.name]", `[["custom","namespace"],"get"]`},
		{&Anthropic, &Chat, loose, "[temperature,tools.0.function.name]", `[0.2,"f"]`},
		{&Vertex, &Anthropic, loose, "temperature", "0.2"},
		{&Chat, &Anthropic, loose, "temperature", ""},
	} {
		req, _ := c.from.Split(c.request)
		path, body := c.to.Build(replayOf(c.to, c.from, req))
		if got, fault := gjson.Get(body, c.read).Raw, refuse.At("/v1"+path).Fault(body); got != c.want || fault != "" {
			t.Errorf("%s to %s: got %s, want %s. %s\n%s", c.from.Name, c.to.Name, got, c.want, fault, body)
		}
	}
}

func TestReasoningGoesBackInTheFieldThatItCameIn(t *testing.T) {
	for said, want := range map[string]string{
		`"reasoning":"Hm."`:         `{"reasoning":"Hm."}`,
		`"reasoning_content":"Hm."`: `{"reasoning_content":"Hm."}`,
		`"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]}]`: `{}`,
	} {
		reply := Chat.ReadAnswer(`{"choices":[{"message":{` + said + `,"tool_calls":[{"function":{"name":"f"}}]}}]}`)
		body := Chat.Continue(`{"messages":[]}`, reply.Echo(), []string{"No."})
		if got := gjson.Get(body, "messages.0.{reasoning,reasoning_content}").Raw; got != want {
			t.Errorf("%s went back as %s", said, body)
		}
	}
}

func TestGeminisSignatureGoesBackOnItsCallInChat(t *testing.T) {
	const extra = `{"google":{"thought_signature":"c2ln"}}`
	reply := Chat.ReadAnswer(`{"choices":[{"message":{"tool_calls":[{"function":{"name":"f"},"extra_content":` + extra +
		`},{"function":{"name":"g"}}]}}]}`)
	body := Chat.Continue(`{"messages":[]}`, reply.Echo(), []string{"No.", "No."})
	if gjson.Get(body, "messages.0.tool_calls.#.extra_content").Raw != "["+extra+"]" {
		t.Error(body)
	}
}

// requests has one for each dialect, in the middle of a tool loop, by its path.
var requests = func() map[string]string {
	const (
		claude = `"max_tokens":9,"system":"s","messages":[{"role":"user","content":"a"},{"role":"assistant",` +
			`"content":[{"type":"tool_use","id":"1","name":"f","input":{}}]},` +
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"b"}]}]}`
		chat = `{"messages":[{"role":"system","content":"s"},{"role":"user","content":"a"},{"role":"assistant",` +
			`"tool_calls":[{"id":"1","type":"function","function":{"name":"f","arguments":%s}}]},` +
			`{"role":"tool","tool_call_id":"1","content":"b"}],"model":"m"}`
	)
	return map[string]string{
		"/v1/chat/completions": fmt.Sprintf(chat, `"{}"`),
		"/api/chat":            fmt.Sprintf(chat, `{}`),
		"/api/generate":        `{"model":"m","system":"s","prompt":"a"}`,
		"/v1/messages":         `{"model":"m",` + claude,
		"/model/claude/invoke": `{"anthropic_version":"bedrock-2023-05-31",` + claude,
		"/v1/publishers/anthropic/models/claude:rawPredict": `{"anthropic_version":"vertex-2023-10-16",` + claude,
		"/v1/responses": `{"input":[{"type":"additional_tools","role":"developer","tools":[]},` +
			`{"role":"user","content":"a"},{"type":"function_call","call_id":"1","name":"f","arguments":"{}"},` +
			`{"type":"function_call_output","call_id":"1","output":"b"}]}`,
		"/v1/models/m:generateContent": `{"systemInstruction":{"parts":[{"text":"s"}]},"contents":[{"parts":` +
			`[{"text":"a"}]},{"role":"model","parts":[{"functionCall":{"name":"f"}}]},` +
			`{"parts":[{"functionResponse":{"name":"f","response":{"b":1}}}]}]}`,
		"/model/m/converse": `{"toolConfig":{"tools":[]},"system":[{"text":"s"},{"cachePoint":{"type":"default"}}],` +
			`"messages":[{"role":"user","content":[{"text":"a"}]},{"role":"assistant","content":[{"toolUse":` +
			`{"toolUseId":"1","name":"f","input":{}}}]},{"role":"user","content":[{"toolResult":` +
			`{"toolUseId":"1","content":[{"json":{"b":1}}]}}]}]}`,
	}
}()

func TestEditsInAnyOrderLeaveARequestThatItsProviderTakes(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 2))
	if len(requests) != len(Dialects) {
		t.Fatal("a dialect has no request")
	}
	for path, request := range requests {
		d, api := For(path), refuse.At(path)
		for n := 0; api != nil && n < 50; n++ {
			body := request
			for step := range 5 {
				req, _ := d.Split(body)
				at, word := random.IntN(len(req.Messages)), fmt.Sprint("word", step)
				switch kind := random.IntN(3); {
				case kind == 0:
					edited, _ := d.AddText(body, word)
					body = edited.String()
				case kind == 1 && d.Message(req.Messages[at]).Role != trace.RoleAssistant:
					edited, _ := d.Attach(body, at, word)
					body = edited.String()
				default:
					reply := trace.TextMessage(trace.RoleAssistant, pick(random, "", "\n", "Now."))
					reply.Parts = append(reply.Parts,
						trace.Part{Type: trace.PartToolCall, ID: fmt.Sprint("c", step), Name: "f", Text: "{}"})
					body = d.Continue(body, reply, []string{word})
				}
				if fault := api.Fault(body); fault != "" || strings.Count(body, word) != 1 {
					t.Fatalf("%s, step %d: %s\n%s", d.Name, step, fault, body)
				}
			}
		}
	}
}
