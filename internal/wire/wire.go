// Package wire speaks the providers' dialects: it reads their requests and
// replies, and adds text to a request. Requests are edited in place and never
// encoded again, so everything that Whet does not know passes unchanged.
package wire

import (
	"bufio"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/filter"
	"whet/internal/trace"
)

// Dialect is one provider's API. To add one, write it in a file of its own and list it in Dialects.
type Dialect struct {
	Name string
	// Match reports whether a POST to path is a model call in this dialect.
	Match func(path string) bool
	// Split takes a request apart without reading its messages, most of which were seen before.
	Split func(body string) (Request, error)
	// Message reads one of Request.Messages, or Request.System.
	Message func(raw string) trace.Message
	// AddText returns body with text after the caller's system prompt.
	AddText func(body, text string) (string, error)
	// Attach returns body with text at the end of Request.Messages[index].
	Attach func(body string, index int, text string) (string, error)
	// NewReader returns a reader for one reply.
	NewReader func() Reader
	// NextEvent reads one event of a streamed reply.
	NextEvent func(*bufio.Reader) (Event, error)
	// NewEditor returns an editor for one reply.
	NewEditor func(filter.Filter) Editor
	// Model, if set, reads the model's name from the path.
	Model func(path string) string
	// Chains means that a request can name the Reply.ID that it follows, in place of repeating the history.
	Chains bool
}

// Dialects lists every dialect.
var Dialects = []*Dialect{&Chat, &Responses, &Anthropic, &Gemini, &OllamaChat, &OllamaGenerate}

// For returns the dialect of a POST to path, or nil.
func For(path string) *Dialect {
	path = strings.TrimSuffix(path, "/")
	for _, d := range Dialects {
		if d.Match(path) {
			return d
		}
	}
	return nil
}

// Request is a request in pieces. The JSON in it is the client's own text.
type Request struct {
	Model    string
	User     string
	System   []string // messages
	Messages []string
	Tools    string
	Params   string // an object of all other fields
	// Follows is the ID of the reply that ends the history which the provider keeps.
	Follows string
	// Thread is the provider's name for a conversation that it keeps.
	Thread string
	// Structured means that the reply is for a program to parse.
	Structured bool
	// Thinks means that signed thinking may follow any text of the reply.
	Thinks bool
	// Closed means that the request can take no added text.
	Closed bool
}

// Reply is what the model answered.
type Reply struct {
	ID           string
	Model        string
	Message      trace.Message
	FinishReason string
	Usage        trace.Usage
	// Error is the provider's report of a failure, which can follow status 200.
	Error string
	// Complete means that the reply reached its proper end.
	Complete bool
}

// Reader assembles one reply, from a whole body or from a stream's events.
type Reader interface {
	Body(body string)
	// Event reports whether the event ends the stream.
	Event(Event) (last bool)
	// Reply returns what has been read so far.
	Reply() Reply
}

var errNotRequest = errors.New("the body is not a JSON object with a list of messages")

// splitFields hands each top-level field to take, and returns the fields that it declined as an object.
func splitFields(body string, take func(key string, value gjson.Result) bool) (rest string) {
	var b strings.Builder
	gjson.Parse(body).ForEach(func(key, value gjson.Result) bool {
		if !take(key.Str, value) {
			b.WriteString("," + key.Raw + ":" + value.Raw)
		}
		return true
	})
	return "{" + strings.TrimPrefix(b.String(), ",") + "}"
}

// raws returns the JSON of each element of a list, and whether it is one.
func raws(array gjson.Result) (all []string, ok bool) {
	if !array.IsArray() {
		return nil, false
	}
	array.ForEach(func(_, element gjson.Result) bool {
		all = append(all, element.Raw)
		return true
	})
	return all, true
}

// runs divides a list into messages. Some dialects list one reply as several
// neighbouring items, and clients of others echo a streamed reply chunk by chunk.
func runs(items []gjson.Result, fromModel func(gjson.Result) bool) (messages [][]gjson.Result) {
	start, joins := 0, false
	for i, item := range items {
		model := fromModel(item)
		if !model || !joins {
			start, messages = i, append(messages, nil)
		}
		messages[len(messages)-1], joins = items[start:i+1], model
	}
	return messages
}

// joined returns each run as JSON: its only item, or a list.
func joined(messages [][]gjson.Result) []string {
	all := make([]string, len(messages))
	for i, run := range messages {
		if all[i] = run[0].Raw; len(run) > 1 {
			parts := make([]string, len(run))
			for j, item := range run {
				parts[j] = item.Raw
			}
			all[i] = list(parts)
		}
	}
	return all
}

// structured reports whether an output format's type asks for JSON or a grammar.
func structured(format gjson.Result) bool {
	kind := format.Get("type").Str
	return kind != "" && kind != "text"
}

// splice returns s with the bytes from start to end replaced.
func splice(s string, start, end int, with string) string { return s[:start] + with + s[end:] }

// appendElement adds an element to an array that was found in body.
func appendElement(body string, array gjson.Result, element string) string {
	end := array.Index + len(array.Raw) - 1
	if strings.TrimSpace(array.Raw[1:len(array.Raw)-1]) != "" {
		element = "," + element
	}
	return splice(body, end, end, element)
}

// appendParagraph adds text to a string that was found in body.
func appendParagraph(body string, str gjson.Result, text string) string {
	if str.Raw != `""` {
		text = "\n\n" + text
	}
	end := str.Index + len(str.Raw) - 1
	return splice(body, end, end+1, quote(text)[1:])
}

// attachContent adds text to the content of a message that was found in body.
func attachContent(body string, message gjson.Result, text string) (string, error) {
	return extend(body, message.Get("content"), text, textBlock(text))
}

// extend adds text to a string that was found in body, or block to a list.
func extend(body string, content gjson.Result, text, block string) (string, error) {
	switch {
	case content.Type == gjson.String:
		return appendParagraph(body, content, text), nil
	case content.IsArray():
		return appendElement(body, content, block), nil
	}
	return "", errors.New("the message has no content to attach text to")
}

func quote(s string) string { return string(gjson.AppendJSONString(nil, s)) }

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

// first returns the first of the paths that has a value other than null.
func first(r gjson.Result, paths ...string) gjson.Result {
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
	if kind := first(e, "type", "status", "code").String(); kind != "" {
		return kind + ": " + message
	}
	return message
}
