package logs

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
	"whet/internal/wire"
)

var atif = Format{
	Name: "atif",
	Doc:  "the Agent Trajectory Interchange Format",
	detect: func(f *file) bool {
		return f.sampled(func(r gjson.Result) bool { return strings.HasPrefix(r.Get("schema_version").Str, "ATIF") })
	},
	read: dialogues(readATIF),
}

func readATIF(f *file, r gjson.Result, d *dialogue) string {
	if !r.Get("steps").IsArray() {
		return "no list under steps"
	}
	d.row.values["agent"] = r.Get("agent.name")
	d.row.values["model"] = r.Get("agent.model_name")
	d.row.values["tools"] = r.Get("agent.tool_definitions")
	var opening trace.Key
	replied := false
	for _, raw := range r.Get("steps").Array() {
		s := atifStep(raw)
		if !replied {
			opening, replied = opening.Then(s.Key()), s.Role == trace.RoleAssistant
		}
		d.steps = append(d.steps, s)
		for _, result := range raw.Get("observation.results").Array() {
			text := wire.ContentText(result.Get("content"))
			if s.Has(trace.PartToolCall) {
				part := wire.ToolResult(result.Get("source_call_id").Str, "", text, gjson.Result{})
				d.steps = append(d.steps, step{Message: trace.ToolMessage(part)})
			} else if text != "" {
				d.steps = append(d.steps, step{Message: trace.TextMessage(trace.RoleUser, text), aside: true})
			}
		}
	}
	// Continuations and scrubbed files share a session id. The first to come keeps it.
	if session := d.row.label("conversation"); session != "" {
		name := "session:" + trace.ConversationID(f.agent(d.row.label("agent")), session)
		own := strconv.FormatUint(uint64(opening), 16)
		if first := f.alias(name); first == "" {
			f.setAlias(name, own)
		} else if first != own {
			d.row.values["conversation"] = textValue(session + "/" + own)
		}
	}
	return ""
}

func atifStep(raw gjson.Result) step {
	s := step{Message: trace.Message{Role: wire.Role(raw.Get("source").Str), Parts: wire.Content(raw.Get("message"))}}
	s.at, _ = parseTime(raw.Get("timestamp")) // it is optional
	if raw.Get("source").Str != "agent" {
		return s
	}
	s.Role = trace.RoleAssistant
	if reasoning := raw.Get("reasoning_content").Str; reasoning != "" {
		s.Parts = append([]trace.Part{{Type: trace.PartReasoning, Text: reasoning}}, s.Parts...)
	}
	for _, call := range raw.Get("tool_calls").Array() {
		s.Parts = append(s.Parts, trace.Part{Type: trace.PartToolCall, ID: call.Get("tool_call_id").Str,
			Name: call.Get("function_name").Str, Text: cmp.Or(call.Get("arguments").String(), "{}")})
	}
	metrics := raw.Get("metrics")
	s.call = trace.Call{Model: raw.Get("model_name").Str, Usage: usage(metrics), CostUSD: number(metrics.Get("cost_usd"))}
	s.call.Usage.CacheRead = integer(metrics.Get("cached_tokens"))
	return s
}
