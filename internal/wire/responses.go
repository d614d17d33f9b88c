package wire

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// Responses is OpenAI's Responses API.
var Responses = Dialect{
	Name:      "openai-responses",
	Match:     func(path string) bool { return strings.HasSuffix(path, "/responses") },
	Split:     splitResponses,
	Message:   func(raw string) trace.Message { return responsesMessage(gjson.Parse(raw)) },
	AddText:   addResponsesText,
	Attach:    attachResponses,
	NewReader: func() Reader { return &responsesReader{items: map[int64]*responsesItem{}} },
	NextEvent: nextSSE,
	NewEditor: newResponsesEditor,
	Chains:    true,

	build:      buildResponses,
	carried:    responsesCarried,
	extend:     extendResponses,
	JoinBodies: joinResponses,
	newJoiner:  newResponsesJoiner,
}

func splitResponses(body string) (Request, error) {
	if !gjson.Parse(body).IsObject() {
		return Request{}, errNotRequest
	}
	var req Request
	req.Params = splitFields(body, func(key string, value gjson.Result) bool {
		switch key {
		case "input":
			if value.Type == gjson.String {
				req.Messages = []string{`{"role":"user","content":` + value.Raw + `}`}
			} else if value.IsArray() {
				opening, messages := responsesInput(value)
				for _, item := range opening {
					if item.Get("type").Str == additionalTools {
						req.Tools = concat(req.Tools, item.Get("tools"))
					} else {
						req.System = append(req.System, item.Raw)
					}
				}
				req.Messages = joined(messages)
			}
		case "instructions":
			if value.Str != "" {
				req.System = slices.Insert(req.System, 0, `{"role":"system","content":`+value.Raw+`}`)
			}
		case "tools":
			req.Tools = concat(req.Tools, value)
		case "user", "safety_identifier":
			req.User = cmp.Or(req.User, value.Str)
		case "model":
			req.Model = value.Str
		case "previous_response_id":
			req.Follows = value.Str
		case "conversation":
			req.Thread = cmp.Or(value.Str, value.Get("id").Str)
		case "background":
			req.Deferred = value.Bool() && !field(body, "stream").Bool()
			return false
		case "text":
			req.Structured = structured(value.Get("format"))
			return false
		default:
			return false
		}
		return true
	})
	return req, nil
}

// additionalTools is the item in which Codex lists its tools, when it sends no instructions.
const additionalTools = "additional_tools"

// concat joins two lists, of which the first may be "".
func concat(first string, second gjson.Result) string {
	if first == "" || first == "null" {
		return second.Raw
	}
	a, _ := raws(gjson.Parse(first))
	b, _ := raws(second)
	return list(append(a, b...))
}

// responsesInput divides input into the system items that open it, and the messages.
func responsesInput(input gjson.Result) (opening []gjson.Result, messages [][]gjson.Result) {
	items, n := elements(input), 0
	for n < len(items) && itemRole(items[n]) == trace.RoleSystem {
		n++
	}
	return items[:n], runs(items[n:], func(item gjson.Result) bool { return itemRole(item) == trace.RoleAssistant })
}

func itemRole(item gjson.Result) trace.Role {
	switch kind := field(item.Raw, "type").Str; {
	case kind == "" || kind == "message":
		return Role(field(item.Raw, "role").Str)
	case kind == additionalTools:
		return trace.RoleSystem
	case strings.HasSuffix(kind, "_output") || strings.HasSuffix(kind, "_response"):
		return trace.RoleTool
	}
	return trace.RoleAssistant
}

// responsesMessage reads an item of input or output, or a list of items that make one message.
func responsesMessage(items gjson.Result) (m trace.Message) {
	for _, item := range items.Array() {
		m.Role = itemRole(item)
		m.Parts = append(m.Parts, itemParts(item)...)
	}
	return m
}

func itemParts(item gjson.Result) []trace.Part {
	switch kind := item.Get("type").Str; kind {
	case "", "message":
		parts := Content(item.Get("content"))
		for i, p := range parts {
			if p.Name == "refusal" {
				parts[i] = trace.Part{Type: trace.PartText, Text: gjson.Get(p.Text, "refusal").Str}
			}
		}
		return parts
	case "reasoning":
		var texts []string
		for _, piece := range append(item.Get("summary").Array(), item.Get("content").Array()...) {
			texts = append(texts, piece.Get("text").Str)
		}
		return []trace.Part{{Type: trace.PartReasoning, Text: strings.Join(texts, "\n\n"), Signature: item.Get("encrypted_content").Str}}
	case "function_call", "custom_tool_call", "local_shell_call", "shell_call", "apply_patch_call", "computer_call":
		name := cmp.Or(item.Get("name").Str, strings.TrimSuffix(kind, "_call"))
		return []trace.Part{{Type: trace.PartToolCall, ID: item.Get("call_id").Str, Name: name,
			Text: First(item, "arguments", "input", "action", "operation").String()}}
	default:
		if strings.HasSuffix(kind, "_call_output") {
			return []trace.Part{ToolResult(item.Get("call_id").Str, "", ContentText(item.Get("output")), gjson.Result{})}
		}
		return []trace.Part{{Type: trace.PartOther, Name: kind, Text: item.Raw}}
	}
}

// addResponsesText extends instructions, which a request never inherits from the response that it follows.
// A request that lists its tools in the input has its prompt there too.
func addResponsesText(body, text string) (Spliced, error) {
	instructions := field(body, "instructions")
	if instructions.Str == "" && field(body, "input").Get("0.type").Str == additionalTools {
		opening, _ := responsesInput(field(body, "input"))
		last := opening[len(opening)-1]
		if content := last.Get("content"); content.Exists() {
			return extend(body, content, text, inputText)
		}
		end := last.Index + len(last.Raw)
		return splice(body, end, end, `,{"type":"message","role":"developer","content":[`+inputText(text)+`]}`), nil
	}
	if instructions.Type == gjson.String {
		return appendParagraph(body, instructions, text), nil
	}
	return setField(body, "instructions", quote(text))
}

func inputText(text string) string { return `{"type":"input_text","text":` + quote(text) + `}` }

func attachResponses(body string, index int, text string) (Spliced, error) {
	content := field(body, "input")
	if content.IsArray() {
		_, messages := responsesInput(content)
		if index >= len(messages) {
			return Spliced{}, errNotRequest
		}
		content = First(messages[index][0], "content", "output")
	}
	return extend(body, content, text, inputText)
}

type responsesReader struct {
	reply  Reply
	items  map[int64]*responsesItem // by their place in the output
	output gjson.Result             // of the final response; some servers leave it empty
}

type responsesItem struct {
	item   gjson.Result
	deltas strings.Builder // until the item is done
}

func (r *responsesReader) Body(body string) {
	r.response(gjson.Parse(body))
	r.reply.Complete = trace.ValidJSON(body)
}

func (r *responsesReader) response(response gjson.Result) {
	r.reply.ID = cmp.Or(response.Get("id").Str, r.reply.ID)
	r.reply.Model = cmp.Or(response.Get("model").Str, r.reply.Model)
	r.reply.Usage = Served(ChatUsage(response.Get("usage")), response.Get("service_tier").Str)
	r.reply.Error = errorText(response.Get("error"))
	r.output = response.Get("output")
	if status := response.Get("status").Str; status != "in_progress" {
		r.reply.FinishReason = cmp.Or(response.Get("incomplete_details.reason").Str, status)
	}
	if r.reply.FinishReason == "failed" {
		r.reply.Error = cmp.Or(r.reply.Error, "failed")
	}
}

func (r *responsesReader) Event(e Event) bool {
	data := gjson.Parse(e.Data)
	index := data.Get("output_index").Int()
	switch cmp.Or(data.Get("type").Str, e.Name) {
	case "response.created":
		r.response(data.Get("response"))
	case "response.output_item.added", "response.output_item.done":
		r.items[index] = &responsesItem{item: data.Get("item")}
	case "response.output_text.delta", "response.refusal.delta", "response.function_call_arguments.delta",
		"response.custom_tool_call_input.delta", "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		if r.items[index] == nil {
			r.items[index] = &responsesItem{}
		}
		r.items[index].deltas.WriteString(data.Get("delta").Str)
	case "response.completed", "response.incomplete", "response.failed":
		r.response(data.Get("response"))
		r.reply.Complete = true
		return true
	case "error":
		r.reply.Error = cmp.Or(errorText(First(data, "error", "@this")), "error")
		return true
	}
	return false
}

// Reply takes the final response's word, unless that lacks what was streamed: a client runs a call as its item is done.
func (r *responsesReader) Reply() Reply {
	reply, streamed := r.reply, trace.Message{Role: trace.RoleAssistant}
	for _, index := range slices.Sorted(maps.Keys(r.items)) {
		parts := itemParts(r.items[index].item)
		if deltas := r.items[index].deltas.String(); deltas != "" {
			if len(parts) == 0 {
				parts = []trace.Part{{Type: trace.PartText}}
			}
			parts[len(parts)-1].Text += deltas
		}
		streamed.Parts = append(streamed.Parts, parts...)
	}
	reply.Message = trace.Message{Role: trace.RoleAssistant, Parts: responsesMessage(r.output).Parts}
	if len(reply.Message.Parts) == 0 || len(ToolCalls(reply.Message)) < len(ToolCalls(streamed)) {
		reply.Message = streamed
	}
	return reply
}
