package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// Chat is OpenAI's Chat Completions, as compatible servers and Azure also speak it.
var Chat = Dialect{
	Name: "openai-chat",
	Match: func(path string) bool {
		return strings.HasSuffix(path, "/chat/completions") ||
			isRawPredict(path) && strings.Contains(path, "/publishers/mistralai/")
	},
	Split:     splitChat,
	Message:   func(raw string) trace.Message { return ChatMessage(gjson.Parse(raw)) },
	AddText:   addChatText,
	Attach:    attachChat,
	NewReader: func() Reader { return &chatReader{} },
	NextEvent: nextSSE,
	NewEditor: newChatEditor,

	build:      buildChat,
	carried:    chatCarried,
	extend:     extendChat,
	JoinBodies: joinChat,
	newJoiner:  newChatJoiner,
}

func splitChat(body string) (Request, error) {
	var req Request
	listed := false
	req.Params = splitFields(body, func(key string, value gjson.Result) bool {
		switch key {
		case "messages":
			req.Messages, listed = raws(value)
			for len(req.Messages) > 0 && Role(field(req.Messages[0], "role").Str) == trace.RoleSystem {
				req.System, req.Messages = append(req.System, req.Messages[0]), req.Messages[1:]
			}
		case "tools", "functions":
			req.Tools = value.Raw
		case "user", "safety_identifier":
			req.User = value.Str
		case "model":
			req.Model = value.Str
		case "n":
			req.Several = value.Int() > 1
			return false
		case "response_format":
			req.Structured = req.Structured || structured(value)
			return false
		case "format", "grammar", "json_schema", "guided_json", "structured_outputs": // local servers' own
			req.Structured = req.Structured || value.String() != ""
			return false
		default:
			return false
		}
		return true
	})
	if !listed {
		return Request{}, errNotRequest
	}
	return req, nil
}

// ChatMessage reads one message of a request, a reply or a log.
func ChatMessage(raw gjson.Result) trace.Message {
	var (
		m                    trace.Message
		content, failed      gjson.Result
		toolCallID, thinking string
		calls                []trace.Part // and images
	)
	toolCall := func(id string, function gjson.Result) {
		calls = append(calls, trace.Part{Type: trace.PartToolCall, ID: id,
			Name: function.Get("name").Str, Text: First(function, "arguments", "input", "args").String()})
	}
	members(raw)(func(key, value gjson.Result) bool {
		switch key.Str {
		case "role":
			m.Role = Role(value.Str)
		case "name", "tool_name":
			m.Name = value.Str
		case "content", "refusal":
			if content.String() == "" {
				content = value
			}
		case "reasoning", "reasoning_content", "thinking":
			thinking = cmp.Or(thinking, value.Str)
		case "images":
			if len(value.Array()) > 0 {
				calls = append(calls, trace.Part{Type: trace.PartOther, Name: key.Str, Text: value.Raw})
			}
		case "tool_call_id":
			toolCallID = value.String()
		case "is_error":
			failed = value
		case "function_call":
			if value.IsObject() {
				toolCall("", value)
			}
		case "tool_calls":
			for _, call := range value.Array() {
				toolCall(call.Get("id").String(), First(call, "function", "custom", "@this"))
			}
		}
		return true
	})
	if m.Role == trace.RoleTool {
		return trace.ToolMessage(ToolResult(toolCallID, m.Name, ContentText(content), failed))
	}
	if thinking != "" {
		m.Parts = append(m.Parts, trace.Part{Type: trace.PartReasoning, Text: thinking})
	}
	m.Parts = append(append(m.Parts, Content(content)...), calls...)
	return m
}

// addChatText extends the leading system message, since some local templates refuse a second one.
func addChatText(body, text string) (Spliced, error) {
	messages := fieldOnwards(body, "messages")
	if !messages.IsArray() {
		return Spliced{}, errNotRequest
	}
	var content gjson.Result
	empty := true
	members(messages)(func(_, m gjson.Result) bool {
		empty = false
		if Role(m.Get("role").Str) != trace.RoleSystem {
			return false
		}
		content = m.Get("content")
		return true
	})
	switch {
	case content.Type == gjson.String || content.IsArray():
		return extend(body, content, text, textBlock)
	case content.Exists(): // such as null
		return splice(body, content.Index, content.Index+len(content.Raw), quote(text)), nil
	}
	message := `{"role":"system","content":` + quote(text) + `}`
	if !empty {
		message += ","
	}
	return splice(body, messages.Index+1, messages.Index+1, message), nil
}

func attachChat(body string, index int, text string) (Spliced, error) {
	messages := elements(field(body, "messages"))
	for len(messages) > 0 && Role(messages[0].Get("role").Str) == trace.RoleSystem {
		messages = messages[1:]
	}
	if index >= len(messages) {
		return Spliced{}, errNotRequest
	}
	return attachContent(body, messages[index], text)
}

type chatReader struct {
	reply          Reply
	text, thinking strings.Builder
	tier           string
	calls          []*chatToolCall
	named          map[chatCallKey]*chatToolCall
	others         []*chatReader // the choices after the first
}

// chatCallKey names a call. Without an id, it names the latest at that index.
type chatCallKey struct {
	index int64
	id    string
}

type chatToolCall struct {
	id              string
	name, arguments strings.Builder
}

func (c *chatReader) Body(body string) {
	c.chunk(gjson.Parse(body), "message")
	c.reply.Complete = trace.ValidJSON(body)
}

func (c *chatReader) Event(e Event) bool {
	if strings.TrimSpace(e.Data) == "[DONE]" {
		c.reply.Complete = true
		return true
	}
	c.chunk(gjson.Parse(e.Data), "delta")
	return false // even an error may be followed by usage
}

func (c *chatReader) chunk(chunk gjson.Result, field string) {
	members(chunk)(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			c.reply.ID = cmp.Or(c.reply.ID, value.Str)
		case "model":
			c.reply.Model = cmp.Or(c.reply.Model, value.Str)
		case "error":
			c.reply.Error = cmp.Or(errorText(value), c.reply.Error)
		case "usage":
			if value.IsObject() {
				c.reply.Usage = ChatUsage(value)
			}
		case "service_tier":
			c.tier = value.Str
		case "x_groq":
			if usage := value.Get("usage"); usage.IsObject() {
				c.reply.Usage = ChatUsage(usage)
			}
		case "choices":
			value.ForEach(func(place, choice gjson.Result) bool {
				index := choice.Get("index").Int()
				if field == "message" && index == 0 {
					index = place.Int()
				}
				if index != 0 {
					if other := nth(&c.others, index); other != nil {
						other.delta(choice.Get(field), field == "message")
					}
					return true
				}
				c.delta(choice.Get(field), field == "message")
				if reason := choice.Get("finish_reason").Str; reason != "" {
					// Some compatible servers send no [DONE].
					c.reply.FinishReason, c.reply.Complete = reason, true
				}
				if c.reply.FinishReason == "error" {
					c.reply.Error = cmp.Or(c.reply.Error, errorText(choice.Get("error")), "error")
				}
				return true
			})
		}
		return true
	})
}

func (c *chatReader) delta(delta gjson.Result, whole bool) {
	var listed []gjson.Result
	nth := 0
	for _, p := range ChatMessage(delta).Parts {
		switch p.Type {
		case trace.PartText:
			c.text.WriteString(p.Text)
		case trace.PartReasoning:
			if c.thinking.Len() == 0 {
				c.reply.reasoningField = reasoningField(delta)
			}
			c.thinking.WriteString(p.Text)
		case trace.PartToolCall:
			index := int64(nth)
			if !whole && nth == 0 {
				listed = delta.Get("tool_calls").Array()
			}
			if nth < len(listed) {
				index = listed[nth].Get("index").Int()
			}
			if nth == 0 && len(c.calls) <= 1 && c.reply.callSignature == "" {
				c.reply.callSignature = delta.Get("tool_calls.0." + googleSignature).Str
			}
			nth++
			call := c.toolCall(index, p.ID)
			if p.Name != call.name.String() { // some servers repeat it, and some send it in pieces
				call.name.WriteString(p.Name)
			}
			call.arguments.WriteString(p.Text)
		}
	}
}

const googleSignature = "extra_content.google.thought_signature"

func reasoningField(message gjson.Result) string {
	for _, field := range []string{"reasoning_content", "reasoning"} {
		if message.Get(field).Str != "" {
			return field
		}
	}
	return ""
}

// toolCall finds the call that a fragment belongs to. Some servers give every call index 0, and a new id tells them apart.
func (c *chatReader) toolCall(index int64, id string) *chatToolCall {
	own, latest := chatCallKey{index, id}, chatCallKey{index: index}
	if call := c.named[own]; call != nil {
		return call
	}
	if c.named == nil {
		c.named = map[chatCallKey]*chatToolCall{}
	}
	call := c.named[latest]
	if call == nil || call.id != "" {
		call = &chatToolCall{}
		c.calls = append(c.calls, call)
	}
	call.id, c.named[own], c.named[latest] = id, call, call
	return call
}

func (c *chatReader) Reply() Reply {
	reply := c.reply
	reply.Usage = Served(reply.Usage, c.tier)
	var calls []trace.Part
	for _, call := range c.calls {
		calls = append(calls, trace.Part{Type: trace.PartToolCall, ID: call.id, Name: call.name.String(),
			Text: call.arguments.String()})
	}
	reply.Message = assistantMessage(c.thinking.String(), c.text.String(), calls)
	for _, other := range c.others {
		reply.Others = append(reply.Others, other.Reply().Message)
	}
	return reply
}

func assistantMessage(thinking, text string, calls []trace.Part) trace.Message {
	m := trace.TextMessage(trace.RoleAssistant, text)
	if thinking != "" {
		m.Parts = slices.Insert(m.Parts, 0, trace.Part{Type: trace.PartReasoning, Text: thinking})
	}
	m.Parts = append(m.Parts, calls...)
	return m
}
