package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"whet/bench/internal/rig"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// model serves Chat Completions from llama-server. It supplies the tool calling that SmolLM2's template lacks, in
// the tags that the model was trained on. Replies are cached by request, so a benchmark that stopped resumes.
type model struct {
	url, cache string
	// calls counts cached replies too.
	calls atomic.Int64
}

const (
	toolUse = `Answer the user by calling a tool. Write the call as <tool_call>[{"name": "the tool's name", ` +
		`"arguments": {"an argument": "its value"}}]</tool_call>`
	// opening starts every reply to a request with tools, as `tool_choice: required` would.
	opening = `<tool_call>[{"name": "`
)

// prompt renders a request as ChatML. The tools come first, so that llama-server reuses them across arms.
func prompt(request gjson.Result) string {
	var text strings.Builder
	tools := request.Get("tools.#.function")
	for _, m := range request.Get("messages").Array() {
		role, content := m.Get("role").Str, m.Get("content").Str
		if m.Get("content").IsArray() {
			content = m.Get("content.#.text").String()
		}
		switch {
		case role == "system" && tools.Exists():
			content = toolUse + "\n\nThe tools:\n<tools>" + spaced(tools.Raw) + "</tools>\n\n" + content
		case role == "tool":
			role, content = "user", "<tool_response>"+content+"</tool_response>"
		case m.Get("tool_calls").Exists():
			call := m.Get("tool_calls.0.function")
			content = fmt.Sprintf(`%s%s", "arguments": %s}]</tool_call>`, opening, call.Get("name"), call.Get("arguments"))
		}
		fmt.Fprintf(&text, "<|im_start|>%s\n%s<|im_end|>\n", role, content)
	}
	if text.WriteString("<|im_start|>assistant\n"); tools.Exists() {
		text.WriteString(opening)
	}
	return text.String()
}

// spaced writes JSON on one line with spaces, as Python does and as the model has seen it.
func spaced(value string) string {
	var out bytes.Buffer
	rig.Check(json.Indent(&out, []byte(value), "", ""))
	return strings.NewReplacer(",\n", ", ", "\n", "").Replace(out.String())
}

type completion struct {
	Prompt      string          `json:"prompt"`
	Limit       int             `json:"n_predict"`
	Temperature float64         `json:"temperature"`
	TopK        int             `json:"top_k"`
	Seed        int64           `json:"seed"`
	Stop        []string        `json:"stop"`
	Schema      json.RawMessage `json:"json_schema,omitempty"`
}

func (m *model) complete(c completion) (gjson.Result, error) {
	m.calls.Add(1)
	body := rig.Must(json.Marshal(c))
	path := filepath.Join(m.cache, trace.HashID(string(body))+".json")
	if kept, err := os.ReadFile(path); err == nil {
		return gjson.ParseBytes(kept), nil
	}
	resp, err := http.Post(m.url+"/completion", "application/json", bytes.NewReader(body))
	if err != nil {
		return gjson.Result{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return gjson.Result{}, cmp.Or(err, fmt.Errorf("llama-server answered %s: %s", resp.Status, reply))
	}
	return gjson.ParseBytes(reply), workspace.WriteFile(path, reply)
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := gjson.ParseBytes(rig.Must(io.ReadAll(r.Body)))
	c := completion{Prompt: prompt(request), Limit: 300, Temperature: request.Get("temperature").Num,
		Seed: request.Get("seed").Int(), Stop: []string{"</tool_call>"},
		Schema: json.RawMessage(request.Get("response_format.json_schema.schema").Raw)}
	if c.TopK = 1; c.Temperature > 0 {
		c.TopK = 40
	}
	withTools := request.Get("tools").Exists()
	if withTools {
		c.Limit = 160
	}
	reply, err := m.complete(c)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	text := reply.Get("content").Str
	message, finish := `{"role":"assistant","content":`+quote(text)+`}`, "stop"
	if call := gjson.Parse(`{"name": "` + text); withTools && call.Get("arguments").Exists() {
		message, finish = fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"call_%d","type":"function",`+
			`"function":{"name":%s,"arguments":%s}}]}`, len(c.Prompt), quote(call.Get("name").Str),
			quote(call.Get("arguments").Raw)), "tool_calls"
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"id":"reply","object":"chat.completion","model":"smol","choices":[{"index":0,"message":%s,`+
		`"finish_reason":%q}],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, message, finish,
		reply.Get("tokens_evaluated").Int(), reply.Get("tokens_predicted").Int())
}

func quote(s string) string { return string(rig.Must(json.Marshal(s))) }
