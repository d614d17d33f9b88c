package wire

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const ollamaText = "message.content"

type ollamaJoiner struct {
	*joining
	last Event
}

func (o *ollamaJoiner) waits(e Event) wait {
	if slices.ContainsFunc(ollamaMessage(gjson.Get(e.Data, "message")).Parts, o.holds) {
		return hold
	}
	return goOn
}

func (o *ollamaJoiner) pass(e Event) []Event {
	line, only := gjson.Parse(e.Data), o.get(0)
	done := line.Get("done").Bool()
	if done {
		o.usage = ollamaUsage(e.Data)
	}
	var calls []string
	for _, call := range line.Get("message.tool_calls").Array() {
		if !o.admit(only) {
			continue
		}
		if call.Get("function.index").Exists() {
			call.Raw = setRaw(call.Raw, "function.index", strconv.Itoa(only.calls-1))
		}
		calls = append(calls, call.Raw)
	}
	was := line.Get(ollamaText).Str
	text := o.say(only, was)
	o.last = e
	switch {
	case !o.edits():
		return []Event{e}
	case o.withdrawing && text == "":
		return nil
	case o.withdrawing:
		return []Event{e.with(ollamaLine(e.Data, ollamaText, text))}
	}
	data := setText(e.Data, ollamaText, was, text)
	if calls != nil {
		data = setRaw(data, "message.tool_calls", list(calls))
	} else if line.Get("message.tool_calls").Exists() {
		data = setRaw(data, "message", without(gjson.Get(data, "message").Raw, "tool_calls"))
	}
	if done {
		data = withFields(data, o.total())
	}
	return []Event{e.with(data)}
}

func (o *ollamaJoiner) close(text string) []Event {
	return []Event{o.last.with(ollamaLine(o.last.Data, ollamaText, o.say(o.get(0), text))),
		o.last.with(withFields(ollamaEnd(o.last.Data, ""), o.spent))}
}

// ollamaLine returns a line of the same reply as like, with only text in it.
func ollamaLine(like, path, text string) string {
	doc := splitFields(like, func(key string, _ gjson.Result) bool { return key != "model" && key != "created_at" })
	if path != "response" {
		doc = setRaw(doc, "message.role", `"assistant"`)
	}
	return setRaw(setRaw(doc, path, quote(text)), "done", "false")
}

func ollamaEnd(like, text string) string {
	return withFields(ollamaLine(like, ollamaText, text), `{"done":true,"done_reason":"stop"}`)
}

func ollamaUsage(line string) string {
	return splitFields(line, func(key string, _ gjson.Result) bool {
		return !strings.HasSuffix(key, "_count") && !strings.HasSuffix(key, "_duration")
	})
}

// withFields sets each field of an object in doc.
func withFields(doc, object string) string {
	gjson.Parse(cmp.Or(object, "{}")).ForEach(func(key, value gjson.Result) bool {
		doc = setRaw(doc, gjson.Escape(key.Str), value.Raw)
		return true
	})
	return doc
}

func joinOllama(asks []string, notice string) string {
	var total string
	for _, ask := range asks {
		total = addUsage(total, ollamaUsage(ask))
	}
	body := asks[len(asks)-1]
	if notice != "" {
		body = ollamaEnd(body, notice)
	}
	return withFields(body, total)
}
