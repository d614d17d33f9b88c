package wire

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"whet/internal/trace"
)

// Anthropic is Anthropic's Messages API.
var Anthropic = Dialect{
	Name:      "anthropic",
	Match:     func(path string) bool { return strings.HasSuffix(path, "/v1/messages") || path == "/messages" },
	Split:     splitAnthropic,
	Message:   anthropicMessage,
	AddText:   addAnthropicText,
	Attach:    attachAnthropic,
	NewReader: func() Reader { return &anthropicReader{} },
	NextEvent: nextSSE,
	NewEditor: newAnthropicEditor,
	Binds:     true,

	build:      buildAnthropic,
	carried:    anthropicCarried,
	extend:     extendAnthropic,
	JoinBodies: joinAnthropic,
	newJoiner:  newAnthropicJoiner,
}

func splitAnthropic(body string) (Request, error) {
	var req Request
	listed := false
	req.Params = splitFields(body, func(key string, value gjson.Result) bool {
		switch key {
		case "messages":
			req.Messages, listed = raws(value)
		case "system":
			req.System = []string{`{"role":"system","content":` + withoutAttribution(value) + `}`}
		case "tools":
			req.Tools = value.Raw
		case "metadata":
			req.User = value.Get("user_id").Str
		case "model":
			req.Model = value.Str
		case "thinking":
			req.Thinks = value.IsObject() && value.Get("type").Str != "disabled"
			return false
		case "output_config", "output_format":
			req.Structured = req.Structured || structured(First(value, "format", "@this"))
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

func anthropicMessage(raw string) trace.Message {
	return trace.Message{Role: Role(field(raw, "role").Str), Parts: Content(field(raw, "content"))}
}

// addAnthropicText adds a last, unmarked block. Earlier blocks keep their
// place, since the provider removes Claude Code's attribution block by position.
func addAnthropicText(body, text string) (Spliced, error) {
	if system := field(body, "system"); system.IsArray() || system.Str != "" {
		return appendBlock(body, system, text)
	}
	return setField(body, "system", quote(text))
}

// appendBlock turns a string into a block first. Clients switch between the two
// forms as they move their cache marks, and a signature needs the same content each time.
func appendBlock(body string, content gjson.Result, text string) (Spliced, error) {
	if content.Str == "" {
		return extend(body, content, text, textBlock)
	}
	return splice(body, content.Index, content.Index+len(content.Raw), `[{"type":"text","text":`+content.Raw+"},"+textBlock(text)+"]"), nil
}

// withoutAttribution drops Claude Code's first block, which differs in every request and never reaches the model.
func withoutAttribution(system gjson.Result) string {
	if blocks, _ := raws(system); len(blocks) > 1 && strings.HasPrefix(gjson.Get(blocks[0], "text").Str, "x-anthropic-billing-header:") {
		return list(blocks[1:])
	}
	return system.Raw
}

func attachAnthropic(body string, index int, text string) (Spliced, error) {
	messages := elements(field(body, "messages"))
	if index >= len(messages) {
		return Spliced{}, errNotRequest
	}
	content := messages[index].Get("content")
	if index == 0 || !content.Get(`#(type=="tool_result")`).Exists() {
		return appendBlock(body, content, text)
	}
	direct, busy := serverState(messages[index-1].Get("content"))
	if !busy {
		return appendBlock(body, content, text)
	}
	for _, block := range slices.Backward(content.Array()) { // text beside the results would be refused
		if !direct[block.Get("tool_use_id").Str] {
			continue
		} else if inner := block.Get("content"); inner.Type != gjson.Null {
			return appendBlock(body, inner, text)
		}
		return splice(body, block.Index, block.Index+len(block.Raw), setRaw(block.Raw, "content", quote(text))), nil
	}
	return Spliced{}, errForCode
}

var errForCode = errors.New("the results go to code that the model wrote, and can take no text")

// serverState reads a reply. direct has the calls whose results the model itself reads, and busy says that one of
// the provider's own tools has yet to run or to finish.
func serverState(content gjson.Result) (direct map[string]bool, busy bool) {
	direct, open := map[string]bool{}, map[string]bool{}
	for _, block := range content.Array() {
		switch id, kind := block.Get("id").Str, block.Get("type").Str; {
		case kind == "tool_use":
			direct[id] = cmp.Or(block.Get("caller.type").Str, "direct") == "direct"
			busy = busy || !direct[id]
		case strings.HasSuffix(kind, "_tool_use"):
			open[id] = true
		default:
			delete(open, block.Get("tool_use_id").Str)
		}
	}
	return direct, busy || len(open) > 0
}

type anthropicReader struct {
	reply  Reply
	counts anthropicCounts
	streamedBlocks
}

// streamedBlocks are the blocks of a reply, in the dialects that add to each by its index.
type streamedBlocks struct {
	blocks []*growingBlock
	latest map[blockKey]*growingBlock
}

// blockKey has a type where blocks of several types may share an index.
type blockKey struct {
	index int64
	kind  trace.PartType
}

type growingBlock struct {
	part              trace.Part
	deltas, signature strings.Builder
}

func (s *streamedBlocks) open(key blockKey, part trace.Part) {
	if s.latest == nil {
		s.latest = map[blockKey]*growingBlock{}
	}
	b := &growingBlock{part: part}
	s.blocks, s.latest[key] = append(s.blocks, b), b
}

func (a *anthropicReader) Body(body string) {
	m := gjson.Parse(body)
	a.start(m)
	a.reply.Error = errorText(m.Get("error"))
	a.reply.Complete = trace.ValidJSON(body)
}

func (a *anthropicReader) start(m gjson.Result) {
	a.reply.ID = m.Get("id").Str
	a.reply.Model = m.Get("model").Str
	a.reply.FinishReason = m.Get("stop_reason").Str
	a.counts.update(m.Get("usage"))
	for i, part := range Content(m.Get("content")) {
		a.open(blockKey{index: int64(i)}, part)
	}
}

func (a *anthropicReader) Event(e Event) bool {
	data := gjson.Parse(e.Data)
	switch cmp.Or(data.Get("type").Str, e.Name) {
	case "message_start":
		a.start(data.Get("message"))
		a.counts.output = nil // a placeholder until message_delta
	case "content_block_start":
		a.open(blockKey{index: data.Get("index").Int()}, Block(data.Get("content_block")))
	case "content_block_delta":
		if b, delta := a.latest[blockKey{index: data.Get("index").Int()}], data.Get("delta"); b != nil {
			b.deltas.WriteString(First(delta, "text", "thinking", "partial_json").Str)
			b.signature.WriteString(delta.Get("signature").Str)
		}
	case "message_delta":
		a.reply.FinishReason = cmp.Or(data.Get("delta.stop_reason").Str, a.reply.FinishReason)
		a.counts.update(data.Get("usage"))
	case "message_stop":
		a.reply.Complete = true
		return true
	case "error":
		a.reply.Error = cmp.Or(errorText(data.Get("error")), e.Data, "error")
		return true
	}
	return false
}

func (a *anthropicReader) Reply() Reply {
	reply := a.reply
	reply.Usage = a.counts.usage()
	reply.Message = trace.Message{Role: trace.RoleAssistant}
	for _, b := range a.blocks {
		part, deltas := b.part, b.deltas.String()
		part.Signature += b.signature.String()
		switch {
		case deltas == "":
		case part.Type == trace.PartToolCall:
			part.Text = deltas
		case part.Type != trace.PartOther:
			part.Text += deltas
		case trace.ValidJSON(deltas): // a server tool's input
			part.Text, _ = sjson.SetRaw(part.Text, "input", deltas)
		}
		reply.Message.Parts = append(reply.Message.Parts, part)
	}
	return reply
}
