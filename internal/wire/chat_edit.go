package wire

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/filter"
	"whet/internal/trace"
)

type chatEditor struct {
	choices
	last Event // the model for the chunks that release held text
}

func newChatEditor(f filter.Filter) Editor { return &chatEditor{choices: choices{filter: f}} }

// noteChat tells p of what a message or a delta has besides text.
func noteChat(p *prose, message gjson.Result) {
	m := ChatMessage(message)
	p.shown = p.shown || m.Has(trace.PartToolCall)
	if m.Has(trace.PartReasoning) {
		p.reasoned()
	}
}

// editContent edits content that is a string, or a list of parts. It adds rest to the last text.
func editContent(doc, path string, content gjson.Result, p *prose, rest func() string) string {
	paths, texts := []string{path}, []string{content.Str}
	if content.IsArray() {
		paths, texts = nil, nil
		for i, part := range content.Array() {
			if part.Get("type").Str == "text" {
				paths = append(paths, path+"."+strconv.Itoa(i)+".text")
				texts = append(texts, part.Get("text").Str)
			}
		}
	}
	for i, was := range texts {
		text := p.next(was)
		if i == len(texts)-1 && rest != nil {
			text += rest()
		}
		doc = setText(doc, paths[i], was, text)
	}
	return doc
}

func (c *chatEditor) Body(body string) string {
	c.whole = true
	for i, choice := range gjson.Get(body, "choices").Array() {
		p, message := c.get(int64(i)), choice.Get("message")
		noteChat(p, message)
		body = editContent(body, "choices."+strconv.Itoa(i)+".message.content", message.Get("content"), p, p.end)
	}
	return body
}

func (c *chatEditor) Event(e Event) (out []Event) {
	if strings.TrimSpace(e.Data) == "[DONE]" || gjson.Get(e.Data, "error").Type != gjson.Null {
		out = c.End()
	}
	data := e.Data
	for i, choice := range gjson.Get(data, "choices").Array() {
		index := choice.Get("index").Int()
		delta := choice.Get("delta")
		path := "choices." + strconv.Itoa(i) + ".delta.content"
		p := c.get(index)
		noteChat(p, delta)
		c.last = e
		data = editContent(data, path, delta.Get("content"), p, nil)
		if choice.Get("finish_reason").Str == "" {
			continue
		}
		// Clients may stop reading at the finish, so held text goes in a chunk before it.
		if held := p.end(); held != "" {
			own := gjson.Get(data, path).Str
			out = append(out, c.chunk(index, own+held))
			data = setText(data, path, own, "")
		}
	}
	return append(out, e.with(data))
}

func (c *chatEditor) chunk(index int64, text string) Event {
	data := splitFields(c.last.Data, func(key string, _ gjson.Result) bool { return key == "choices" || key == "usage" })
	return c.last.with(setRaw(data, "choices", fmt.Sprintf(`[{"index":%d,"delta":{"content":%s},"finish_reason":null}]`, index, quote(text))))
}

func (c *chatEditor) End() (out []Event) {
	for _, index := range slices.Sorted(maps.Keys(c.byIndex)) {
		if held := c.get(index).end(); held != "" {
			out = append(out, c.chunk(index, held))
		}
	}
	return out
}
