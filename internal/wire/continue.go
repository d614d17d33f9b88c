package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// This file has each dialect's Continue.

func appendAll(body, path string, elements ...string) string {
	was, ok := raws(gjson.Get(body, path))
	if only := gjson.Get(body, path); !ok && only.IsObject() {
		was = []string{only.Raw}
	}
	return setRaw(body, path, list(append(was, elements...)))
}

// object returns a call's arguments for a dialect that takes nothing but an object.
func object(arguments string) string {
	if trace.ValidJSON(arguments) && gjson.Parse(arguments).IsObject() {
		return arguments
	}
	return "{}"
}

func continueChat(body string, reply trace.Message, results []string) string {
	messages := []string{`{"role":"assistant","content":` + quote(reply.Text()) + `}`}
	for _, p := range reply.Parts {
		if p.Type == trace.PartReasoning { // some servers refuse a tool call without it
			messages[0] = setRaw(messages[0], "reasoning_content", quote(p.Text))
		}
	}
	for i, call := range ToolCalls(reply) {
		function := fmt.Sprintf(`{"name":%s,"arguments":%s}`, quote(call.Name), quote(call.Text))
		if gjson.Get(body, "functions").Exists() {
			messages[0] = setRaw(messages[0], "function_call", function)
			messages = append(messages,
				`{"role":"function","name":`+quote(call.Name)+`,"content":`+quote(results[i])+`}`)
			continue
		}
		messages[0] = appendAll(messages[0], "tool_calls",
			`{"id":`+quote(call.ID)+`,"type":"function","function":`+function+`}`)
		messages = append(messages, `{"role":"tool","tool_call_id":`+quote(call.ID)+`,"content":`+quote(results[i])+`}`)
	}
	return appendAll(body, "messages", messages...)
}

func continueOllama(body string, reply trace.Message, results []string) string {
	messages := []string{`{"role":"assistant","content":` + quote(reply.Text()) + `}`}
	for i, call := range ToolCalls(reply) {
		messages[0] = appendAll(messages[0], "tool_calls",
			`{"function":{"name":`+quote(call.Name)+`,"arguments":`+object(call.Text)+`}}`)
		messages = append(messages, `{"role":"tool","tool_name":`+quote(call.Name)+`,"content":`+quote(results[i])+`}`)
	}
	return appendAll(body, "messages", messages...)
}

func continueAnthropic(body string, reply trace.Message, results []string) string {
	var said, answers []string
	for _, p := range reply.Parts {
		switch {
		case p.Name == "redacted_thinking" && p.Type == trace.PartReasoning:
			said = append(said, `{"type":"redacted_thinking","data":`+quote(p.Signature)+`}`)
		case p.Type == trace.PartReasoning:
			said = append(said, `{"type":"thinking","thinking":`+quote(p.Text)+`,"signature":`+quote(p.Signature)+`}`)
		case p.Type == trace.PartToolCall:
			said = append(said, fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":%s}`,
				quote(p.ID), quote(p.Name), object(p.Text)))
			answers = append(answers, fmt.Sprintf(
				`{"type":"tool_result","tool_use_id":%s,"content":%s,"is_error":true}`,
				quote(p.ID), quote(results[len(answers)])))
		case p.Type == trace.PartOther:
			said = append(said, p.Text)
		case strings.TrimSpace(p.Text) != "":
			said = append(said, textBlock(p.Text))
		}
	}
	return appendAll(body, "messages",
		`{"role":"assistant","content":`+list(said)+`}`, `{"role":"user","content":`+list(answers)+`}`)
}

func continueGemini(body string, reply trace.Message, results []string) string {
	var said, answers []string
	for i, call := range ToolCalls(reply) {
		part := `{"functionCall":{"name":` + quote(call.Name) + `,"args":` + object(call.Text) + `}}`
		said = append(said, setText(part, "thoughtSignature", "", call.Signature))
		answers = append(answers,
			`{"functionResponse":{"name":`+quote(call.Name)+`,"response":{"error":`+quote(results[i])+`}}}`)
	}
	return appendAll(body, "contents",
		`{"role":"model","parts":`+list(said)+`}`, `{"role":"user","parts":`+list(answers)+`}`)
}

// continueResponses gives calls no item id, so that they need no reasoning before them.
// A conversation that the provider keeps has the input and the reply already.
func continueResponses(body string, reply trace.Message, results []string) string {
	var calls, outputs []string
	for i, call := range ToolCalls(reply) {
		calls, outputs = append(calls, callItem(body, call)), append(outputs, callOutput(body, call, results[i]))
	}
	if gjson.Get(body, "conversation").String() != "" {
		return setRaw(body, "input", list(outputs))
	}
	return setRaw(body, "input", list(slices.Concat(inputItems(body), calls, outputs)))
}

// Amend opens a Responses request's input with what turns the reply that the provider keeps into the one that the
// client got: a result for each call that was withheld, and what later asks added.
func Amend(body string, kept, delivered trace.Message, result string) string {
	var items []string
	lacks := func(m trace.Message, call trace.Part) bool {
		return !slices.ContainsFunc(ToolCalls(m), func(p trace.Part) bool { return p.ID == call.ID })
	}
	for _, call := range ToolCalls(kept) {
		if lacks(delivered, call) {
			items = append(items, callOutput(body, call, result))
		}
	}
	if text := strings.TrimPrefix(delivered.Text(), kept.Text()); !strings.HasSuffix(kept.Text(), text) {
		items = append(items, `{"role":"assistant","content":`+quote(text)+`}`)
	}
	for _, call := range ToolCalls(delivered) {
		if lacks(kept, call) {
			items = append(items, callItem(body, call))
		}
	}
	if items == nil {
		return body
	}
	return setRaw(body, "input", list(append(items, inputItems(body)...)))
}

func inputItems(body string) []string {
	input := gjson.Get(body, "input")
	if input.Type == gjson.String {
		return []string{`{"role":"user","content":` + input.Raw + `}`}
	}
	items, _ := raws(input)
	return items
}

// callKind returns the type of a call's item, and the field that has its arguments.
func callKind(request string, call trace.Part) (kind, field string) {
	for _, tool := range gjson.Get(request, "tools").Array() {
		if tool.Get("type").Str == "custom" && tool.Get("name").Str == call.Name {
			return "custom_tool_call", "input"
		}
	}
	return "function_call", "arguments"
}

func callItem(request string, call trace.Part) string {
	kind, field := callKind(request, call)
	return fmt.Sprintf(`{"type":%q,"call_id":%s,"name":%s,%q:%s}`,
		kind, quote(call.ID), quote(call.Name), field, quote(call.Text))
}

func callOutput(request string, call trace.Part, result string) string {
	kind, _ := callKind(request, call)
	return fmt.Sprintf(`{"type":"%s_output","call_id":%s,"output":%s}`, kind, quote(call.ID), quote(result))
}
