package wire

import (
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"whet/internal/trace"
)

// This file reads and edits JSON in place, for all dialects.

// splitFields hands each top-level field to take, and returns the fields that it declined as an object.
func splitFields(body string, take func(key string, value gjson.Result) bool) (rest string) {
	var b strings.Builder
	for key, value := range members(gjson.Parse(body)) {
		if !take(key.Str, value) {
			b.WriteString("," + key.Raw + ":" + value.Raw)
		}
	}
	return "{" + strings.TrimPrefix(b.String(), ",") + "}"
}

// raws returns the JSON of each element of a list, and whether it is one.
func raws(array gjson.Result) (all []string, ok bool) {
	if !array.IsArray() {
		return nil, false
	}
	for _, element := range places(array.Raw) {
		all = append(all, array.Raw[element.start:element.end])
	}
	return all, true
}

// runs divides a list into messages. Some dialects list one reply as several
// neighbouring items, and clients of others echo a streamed reply chunk by chunk.
func runs(items []gjson.Result, fromModel func(gjson.Result) bool) (messages [][]gjson.Result) {
	start, joins := 0, false
	for i, item := range items {
		model := fromModel(item)
		if !model || !joins {
			start = i
			messages = append(messages, nil)
		}
		messages[len(messages)-1], joins = items[start:i+1], model
	}
	return messages
}

// joined returns each run as JSON: its only item, or a list.
func joined(messages [][]gjson.Result) []string {
	all := make([]string, len(messages))
	for i, run := range messages {
		if len(run) == 1 {
			all[i] = run[0].Raw
			continue
		}
		parts := make([]string, len(run))
		for j, item := range run {
			parts[j] = item.Raw
		}
		all[i] = list(parts)
	}
	return all
}

// structured reports whether an output format's type asks for JSON or a grammar.
func structured(format gjson.Result) bool {
	kind := format.Get("type").Str
	return kind != "" && kind != "text"
}

func quote(s string) string { return string(quoted(s)) }

func quoted(s string) []byte {
	return json.AppendEscape(make([]byte, 0, len(s)+len(s)/8+2), s, json.EscapeHTML)
}

func textBlock(text string) string { return `{"type":"text","text":` + quote(text) + `}` }

// count reads a token count, which is nil when absent. Some logs hold it as text.
func count(r gjson.Result) *int64 {
	if r.Type == gjson.String && trace.ValidJSON(r.Str) {
		r = gjson.Parse(r.Str)
	}
	if r.Type != gjson.Number {
		return nil
	}
	return new(r.Int())
}

// First returns the first of the paths that has a value other than null.
func First(r gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if v := r.Get(path); v.Type != gjson.Null {
			return v
		}
	}
	return gjson.Result{}
}

// errorText reads a provider's error, which is an object or a string.
func errorText(e gjson.Result) string {
	message := e.Get("message").String()
	if !e.IsObject() || message == "" {
		return e.String()
	}
	if kind := First(e, "type", "status", "code").String(); kind != "" {
		return kind + ": " + message
	}
	return message
}

// setRaw returns doc with a value set, or as it is if it has no such place.
func setRaw(doc, path, raw string) string {
	if edited, err := sjson.SetRaw(doc, path, raw); err == nil {
		return edited
	}
	return doc
}

// setText keeps the provider's spelling of text that stays the same.
func setText(doc, path, was, text string) string {
	if text == was {
		return doc
	}
	return setRaw(doc, path, quote(text))
}

func list(elements []string) string { return "[" + strings.Join(elements, ",") + "]" }

// editEach returns doc with each element of the list at path as edit returns it. It copies doc once, however many
// of them change.
func editEach(doc, path string, edit func(i int, element gjson.Result) string) string {
	array := gjson.Get(doc, path)
	if !array.IsArray() {
		return doc
	}
	var edited strings.Builder
	i, copied := 0, 0
	for _, at := range places(array.Raw) {
		was := array.Raw[at.start:at.end]
		if now := edit(i, gjson.Parse(was)); now != was {
			edited.WriteString(array.Raw[copied:at.start] + now)
			copied = at.end
		}
		i++
	}
	if copied == 0 {
		return doc
	}
	return setRaw(doc, path, edited.String()+array.Raw[copied:])
}

// replaceList sets a list, unless it is as it was.
func replaceList(doc, path string, was []gjson.Result, elements []string) string {
	if slices.EqualFunc(was, elements, func(r gjson.Result, raw string) bool { return r.Raw == raw }) {
		return doc
	}
	return setRaw(doc, path, list(elements))
}
