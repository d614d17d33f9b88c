package llm

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/config"
	"whet/internal/trace"
)

// outgoing is a request in the form in which it leaves.
type outgoing struct {
	path string
	body object // nil for a command
	// text is all of it, for the ledger. It is made from the body, so that the two cannot differ.
	text string
}

func prepare(model config.Model, req Request) outgoing {
	if model.Provider == config.ProviderCommand || model.Provider == config.ProviderClaudeCode {
		return outgoing{text: req.Text()}
	}
	path, body := providerOf(model).encode(model, req)
	return outgoing{path, body, transcribe(body)}
}

// transcribe lays a body out for reading: its settings and tools as JSON, and then each message with its text plain.
func transcribe(body object) string {
	settings := maps.Clone(body)
	var blocks []string
	for _, field := range []string{"system", "systemInstruction", "messages", "contents"} {
		for _, message := range gjson.Parse(encoded(body[field])).Array() {
			blocks = append(blocks, transcribeMessage(message))
		}
		delete(settings, field)
	}
	return encoded(settings) + "\n\n" + strings.Join(blocks, "\n\n")
}

func transcribeMessage(message gjson.Result) string {
	lines := []string{"[" + cmp.Or(message.Get("role").Str, string(trace.RoleSystem)) + "]"}
	message.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "role":
		case "", "content", "parts": // a message that is only a string has no key
			for _, part := range value.Array() {
				lines = append(lines, textOf(part))
			}
		default:
			lines = append(lines, key.Str+": "+value.String())
		}
		return true
	})
	return strings.Join(lines, "\n")
}

func encoded(value any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value) // a body that does not encode fails when it is sent
	return strings.TrimSpace(b.String())
}

// textOf returns a part's text, or the JSON of one that has none.
func textOf(part gjson.Result) string {
	if part.IsObject() && part.Get("text").Exists() {
		return part.Get("text").Str
	}
	return part.String()
}
