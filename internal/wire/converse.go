package wire

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/filter"
	"whet/internal/trace"
)

// Converse is Bedrock's API for all of its models. Each block is an object with one field, which names its type.
var Converse = Dialect{
	Name: "bedrock-converse",
	Match: func(path string) bool {
		return (strings.HasSuffix(path, "/converse") || strings.HasSuffix(path, "/converse-stream")) &&
			strings.Contains(path, "/model/")
	},
	Split:     splitConverse,
	Message:   func(raw string) trace.Message { return converseMessage(gjson.Parse(raw)) },
	AddText:   addConverseText,
	Attach:    attachConverse,
	NewReader: func() Reader { return &converseReader{} },
	NextEvent: nextFrame,
	NewEditor: func(f filter.Filter) Editor {
		return framedEditor{&converseEditor{prose: prose{filter: f}}, frameEvent}
	},
	ReadPath: readBedrockPath,
	Binds:    true,

	JoinBodies: joinConverse,
	extend:     extendConverse,
	newJoiner:  func(j *joining) joiner { return &converseJoiner{joining: j} },
	frame:      frameEvent,
}

func splitConverse(body string) (Request, error) {
	if !gjson.Parse(body).IsObject() { // a managed prompt needs no messages
		return Request{}, errNotRequest
	}
	var req Request
	req.Params = splitFields(body, func(key string, value gjson.Result) bool {
		switch key {
		case "messages":
			req.Messages, _ = raws(value)
		case "system":
			if value.Get("0").Exists() {
				req.System = []string{`{"role":"system","content":` + value.Raw + `}`}
			}
		case "toolConfig":
			req.Tools = value.Get("tools").Raw
		case "additionalModelRequestFields":
			thinking := First(value, "thinking", "reasoning_config")
			req.Thinks = thinking.IsObject() && thinking.Get("type").Str != "disabled"
			return false
		case "outputConfig":
			req.Structured = structured(value.Get("textFormat"))
			return false
		default:
			return false
		}
		return true
	})
	return req, nil
}

func converseMessage(m gjson.Result) trace.Message {
	return trace.Message{Role: Role(m.Get("role").Str), Parts: converseContent(m.Get("content"))}
}

func converseContent(content gjson.Result) (parts []trace.Part) {
	for _, block := range content.Array() {
		if p := converseBlock(block); p.Type != trace.PartText || p.Text != "" {
			parts = append(parts, p)
		}
	}
	return parts
}

// converseBlock reads a block, or the start or a delta of one. A cache mark reads as empty text, since marks move.
func converseBlock(block gjson.Result) trace.Part {
	p := trace.Part{Type: trace.PartText}
	block.ForEach(func(key, v gjson.Result) bool {
		switch key.Str {
		case "cachePoint":
		case "text", "json":
			p.Text = v.String()
		case "toolUse":
			p = trace.Part{Type: trace.PartToolCall, ID: v.Get("toolUseId").Str, Name: v.Get("name").Str,
				Text: v.Get("input").String()}
			if v.Get("type").Str == "server_tool_use" {
				p = trace.Part{Type: trace.PartOther, Name: key.Str, Text: block.Raw}
			}
		case "toolResult":
			var texts []string
			for _, part := range converseContent(v.Get("content")) {
				texts = append(texts, part.Text)
			}
			var failed gjson.Result
			if status := v.Get("status").Str; status != "" {
				failed = gjson.Parse(fmt.Sprint(status == "error"))
			}
			p = ToolResult(v.Get("toolUseId").Str, "", strings.Join(texts, "\n"), failed)
		case "reasoningContent":
			text := First(v, "reasoningText", "@this")
			p = trace.Part{Type: trace.PartReasoning, Text: text.Get("text").Str, Signature: text.Get("signature").Str}
			if sealed := v.Get("redactedContent").Str; sealed != "" {
				p.Name, p.Signature = redactedThinking, sealed
			}
		default:
			p = trace.Part{Type: trace.PartOther, Name: key.Str, Text: block.Raw}
		}
		return false
	})
	return p
}

func converseText(text string) string { return `{"text":` + quote(text) + `}` }

func addConverseText(body, text string) (Spliced, error) {
	if system := field(body, "system"); system.IsArray() {
		return appendElement(body, system, converseText(text)), nil
	}
	return Unchanged(setRaw(body, "system", "["+converseText(text)+"]")), nil
}

// attachConverse puts text inside a tool's result, since some models refuse any beside it.
func attachConverse(body string, index int, text string) (Spliced, error) {
	messages := elements(field(body, "messages"))
	if index >= len(messages) {
		return Spliced{}, errNotRequest
	}
	content := messages[index].Get("content")
	for _, block := range content.Array() {
		if result := block.Get("toolResult.content"); result.IsArray() {
			content = result
		}
	}
	return extend(body, content, text, converseText)
}

// extendConverse gives a result no status, which only some models take.
func extendConverse(body string, history []trace.Message) string {
	return appendAll(body, "messages", alternating(history, "assistant", "content", func(p trace.Part) string {
		switch {
		case p.Type == trace.PartReasoning && p.Name == redactedThinking:
			return `{"reasoningContent":{"redactedContent":` + quote(p.Signature) + `}}`
		case p.Type == trace.PartReasoning:
			return `{"reasoningContent":{"reasoningText":` +
				setText(converseText(p.Text), "signature", "", p.Signature) + `}}`
		case p.Type == trace.PartToolCall:
			return fmt.Sprintf(`{"toolUse":{"toolUseId":%s,"name":%s,"input":%s}}`,
				quote(p.ID), quote(p.Name), object(p.Text))
		case p.Type == trace.PartToolResult:
			return `{"toolResult":{"toolUseId":` + quote(p.ID) + `,"content":[` + converseText(p.Text) + `]}}`
		case p.Type == trace.PartOther:
			return ""
		}
		return converseText(p.Text)
	})...)
}

const (
	converseIndex  = "contentBlockIndex"
	converseBlocks = "output.message.content"
)

// streamedBlock reads what an event says of its block. Only a tool call has a start.
func streamedBlock(data gjson.Result) trace.Part { return converseBlock(First(data, "start", "delta")) }

type converseReader struct {
	reply Reply
	streamedBlocks
}

func (c *converseReader) Body(body string) {
	root := gjson.Parse(body)
	for _, part := range converseContent(root.Get(converseBlocks)) {
		c.blocks = append(c.blocks, &growingBlock{part: part})
	}
	c.reply = Reply{FinishReason: root.Get("stopReason").Str, Complete: trace.ValidJSON(body),
		Usage: converseUsage(root.Get("usage"), root.Get("serviceTier.type").Str)}
}

func (c *converseReader) Event(e Event) bool {
	data := gjson.Parse(e.Data)
	switch e.Name {
	case "contentBlockStart", "contentBlockDelta":
		p := streamedBlock(data)
		key := blockKey{data.Get(converseIndex).Int(), p.Type}
		if b := c.latest[key]; b == nil || e.Name == "contentBlockStart" {
			c.open(key, p)
		} else if p.Type != trace.PartOther {
			b.deltas.WriteString(p.Text)
			b.signature.WriteString(p.Signature)
		}
	case "messageStop":
		c.reply.FinishReason, c.reply.Complete = data.Get("stopReason").Str, true
	case "metadata":
		c.reply.Usage = converseUsage(data.Get("usage"), data.Get("serviceTier.type").Str)
		return true
	case "error":
		c.reply.Error = errorText(data.Get("error"))
		return true
	}
	return false
}

func (c *converseReader) Reply() Reply {
	reply := c.reply
	reply.Message = trace.Message{Role: trace.RoleAssistant}
	for _, b := range c.blocks {
		p := b.part
		p.Signature += b.signature.String()
		if p.Text += b.deltas.String(); p.Type == trace.PartToolCall {
			p.Text = cmp.Or(p.Text, "{}")
		}
		if p.Type != trace.PartText || p.Text != "" {
			reply.Message.Parts = append(reply.Message.Parts, p)
		}
	}
	return reply
}
