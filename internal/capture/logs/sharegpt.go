package logs

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
	"whet/internal/wire"
)

var shareGPT = Format{
	Name: "sharegpt",
	Doc:  "ShareGPT: from and value under conversations, with function calls and observations",
	detect: func(f *file) bool {
		return f.sampled(func(r gjson.Result) bool { return lowerKeys(shareGPTList(r).Get("0"), "from").Get("from").Exists() })
	},
	read: func(f *file) error {
		repeats := map[string]int{} // a data set is a list of samples, and may well hold one twice
		return dialogues(func(_ *file, r gjson.Result, d *dialogue) string {
			d.repeats = repeats
			return readShareGPT(r, d)
		})(f)
	},
}

func shareGPTList(r gjson.Result) gjson.Result {
	r = lowerKeys(r, "conversations")
	for _, key := range []string{"conversations", "conversation", "items"} {
		if list := r.Get(key); list.IsArray() {
			return list
		}
	}
	return gjson.Result{}
}

func readShareGPT(r gjson.Result, d *dialogue) string {
	list := shareGPTList(r)
	if !list.Exists() {
		return "no list under conversations"
	}
	for i, raw := range list.Array() {
		raw = lowerKeys(raw, "from")
		from := strings.ToLower(raw.Get("from").Str)
		text := flatText(raw.Get("value"))
		m := trace.TextMessage(wire.Role(from), text)
		switch from {
		case "":
			return fmt.Sprintf("message %d has no from", i+1)
		case "chatgpt", "bing", "bard":
			m.Role = trace.RoleAssistant
		case "function_call", "function-call", "tool_call":
			m = trace.Message{Role: trace.RoleAssistant}
			for _, call := range gjson.Parse(text).Array() {
				if name := call.Get("name").Str; name != "" {
					m.Parts = append(m.Parts, trace.Part{Type: trace.PartToolCall, Name: name, Text: call.Get("arguments").String()})
				}
			}
			if len(m.Parts) == 0 {
				m = trace.TextMessage(trace.RoleAssistant, text)
			}
		case "observation", "tool", "function", "function_response", "function-response":
			m = trace.ToolMessage(wire.ToolResult("", "", text, gjson.Result{}))
		}
		d.steps = append(d.steps, step{Message: m})
	}
	return ""
}
