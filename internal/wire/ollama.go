package wire

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/filter"
	"whet/internal/trace"
)

// OllamaChat is Ollama's own chat API, whose requests are much like Chat's.
var OllamaChat = Dialect{
	Name:      "ollama-chat",
	Match:     func(path string) bool { return strings.HasSuffix(path, "/api/chat") },
	Split:     splitChat,
	Message:   func(raw string) trace.Message { return ollamaMessage(gjson.Parse(raw)) },
	AddText:   AddOllamaText,
	Attach:    attachChat,
	NewReader: func() Reader { return &ollamaReader{} },
	NextEvent: nextLine,
	NewEditor: func(f filter.Filter) Editor { return &ollamaEditor{prose: prose{filter: f}, path: "message.content"} },

	extend:     extendOllama,
	JoinBodies: joinOllama,
	newJoiner:  func(j *joining) joiner { return &ollamaJoiner{joining: j} },
}

// OllamaGenerate is Ollama's API for one prompt. A request follows a reply by sending back its context.
var OllamaGenerate = Dialect{
	Name:      "ollama-generate",
	Match:     func(path string) bool { return strings.HasSuffix(path, "/api/generate") },
	Split:     splitGenerate,
	Message:   OllamaChat.Message,
	AddText:   addGenerateText,
	Attach:    func(body string, _ int, text string) (Spliced, error) { return extendField(body, "prompt", text) },
	NewReader: OllamaChat.NewReader,
	NextEvent: nextLine,
	NewEditor: func(f filter.Filter) Editor { return &ollamaEditor{prose: prose{filter: f}, path: "response"} },
	Chains:    true,
}

// ollamaMessage leaves out the ids of tool calls, since some clients drop them.
func ollamaMessage(raw gjson.Result) trace.Message {
	m := ChatMessage(raw)
	for i := range m.Parts {
		m.Parts[i].ID = ""
	}
	return m
}

// AddOllamaText is AddText for a list of messages that Ollama will read. A new system
// message would replace the Modelfile's prompt, so without one the text joins the first user message.
func AddOllamaText(body, text string) (Spliced, error) {
	messages := gjson.Get(body, "messages").Array()
	if len(messages) > 0 && Role(messages[0].Get("role").Str) == trace.RoleSystem {
		return addChatText(body, text)
	}
	for _, m := range messages {
		if Role(m.Get("role").Str) != trace.RoleAssistant {
			return attachContent(body, m, text)
		}
	}
	return Unchanged(body), nil // it only loads the model
}

func splitGenerate(body string) (Request, error) {
	root := gjson.Parse(body)
	if !root.IsObject() {
		return Request{}, errNotRequest
	}
	req := Request{Model: root.Get("model").Str, Follows: contextID(root), Structured: root.Get("format").String() != ""}
	if system := root.Get("system"); system.Str != "" {
		req.System = []string{`{"role":"system","content":` + system.Raw + `}`}
	}
	if prompt := root.Get("prompt"); prompt.Str != "" {
		req.Messages = []string{`{"role":"user","content":` + prompt.Raw + `,"images":` + cmp.Or(root.Get("images").Raw, "null") + `}`}
	}
	// A raw prompt and the filling of a gap use no system prompt.
	req.Closed = req.Messages == nil || root.Get("raw").Bool() || root.Get("suffix").Str != ""
	req.Params = splitFields(body, func(key string, _ gjson.Result) bool {
		return key == "model" || key == "system" || key == "prompt" || key == "images" || key == "context"
	})
	return req, nil
}

// contextID stands in for the id that Ollama does not give a reply.
func contextID(r gjson.Result) string {
	if tokens := r.Get("context|@ugly").Raw; len(tokens) > len("null") {
		return trace.HashID(tokens)
	}
	return ""
}

func addGenerateText(body, text string) (Spliced, error) {
	if gjson.Get(body, "system").Str != "" {
		return extendField(body, "system", text)
	}
	return extendField(body, "prompt", text) // as in AddOllamaText
}

func extendField(body, name, text string) (Spliced, error) {
	return extend(body, gjson.Get(body, name), text, quote)
}

type ollamaReader struct {
	reply          Reply
	text, thinking strings.Builder
	calls          []trace.Part
}

func (o *ollamaReader) Body(body string) {
	gjson.ForEachLine(body, func(line gjson.Result) bool { return !o.Event(Event{Data: line.Raw}) })
}

func (o *ollamaReader) Event(e Event) bool {
	line, r := gjson.Parse(e.Data), &o.reply
	o.text.WriteString(First(line, "message.content", "response").Str)
	o.thinking.WriteString(First(line, "message.thinking", "thinking").Str)
	for _, p := range ollamaMessage(line.Get("message")).Parts {
		if p.Type == trace.PartToolCall {
			o.calls = append(o.calls, p)
		}
	}
	r.Model = cmp.Or(r.Model, line.Get("model").Str)
	r.Error = errorText(line.Get("error"))
	r.Complete = line.Get("done").Bool() && trace.ValidJSON(e.Data)
	if r.Complete {
		r.FinishReason, r.ID = line.Get("done_reason").Str, contextID(line)
		r.Usage = trace.Usage{Input: count(line.Get("prompt_eval_count")), Output: count(line.Get("eval_count"))}
	}
	return r.Complete || r.Error != ""
}

func (o *ollamaReader) Reply() Reply {
	reply := o.reply
	reply.Message = assistantMessage(o.thinking.String(), o.text.String(), o.calls)
	return reply
}
