package logs

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
	"whet/internal/wire"
)

var sweAgent = Format{
	Name: "swe-agent",
	Doc:  "SWE-agent .traj files; each action is a tool call",
	detect: func(f *file) bool {
		return f.sampled(func(r gjson.Result) bool { return r.Get("trajectory").IsArray() && r.Get("history").IsArray() })
	},
	read: dialogues(readSWEAgent),
}

func readSWEAgent(_ *file, r gjson.Result, d *dialogue) string {
	history := r.Get("history")
	if !history.IsArray() {
		return "no list under history"
	}
	d.row.others = append(d.row.others, pair{"exit_status", r.Get("info.exit_status")},
		pair{"run_cost_usd", r.Get("info.model_stats.instance_cost")},
		pair{"run_input_tokens", r.Get("info.model_stats.tokens_sent")}, pair{"run_output_tokens", r.Get("info.model_stats.tokens_received")})
	acted := false
	for _, raw := range history.Array() {
		s := chatStep(raw)
		action := strings.TrimSpace(raw.Get("action").Str)
		switch {
		case raw.Get("is_demo").Bool(): // the model saw it and did not write it
			s = step{Message: trace.TextMessage(trace.RoleUser, flatText(raw.Get("content"))), aside: true}
		case s.Role == trace.RoleAssistant:
			acted = action != ""
			if acted && !s.Has(trace.PartToolCall) {
				s.Parts = append(s.Parts, textToolCall(strings.Fields(action)[0], "command", action))
			}
		case s.Role == trace.RoleTool || acted && s.Role == trace.RoleUser:
			text := flatText(raw.Get("content"))
			result := wire.ToolResult(raw.Get("tool_call_ids.0").Str, "", text, gjson.Result{})
			result.IsError = result.IsError || slices.ContainsFunc(sweRefusals, func(s string) bool { return strings.HasPrefix(text, s) })
			s.Message, acted = trace.ToolMessage(result), false
		default:
			s.aside = raw.Get("message_type").Str == "observation" &&
				slices.ContainsFunc(d.steps, func(s step) bool { return s.Role == trace.RoleAssistant })
		}
		d.steps = append(d.steps, s)
	}
	return ""
}

// sweRefusals open the observations with which SWE-agent turns an action down.
var sweRefusals = []string{"Your proposed edit has introduced new syntax error", "Your output was not formatted correctly", "EXECUTION TIMED OUT"}

// textToolCall is a tool call that the model wrote as plain text.
func textToolCall(name, field, text string) trace.Part {
	return trace.Part{Type: trace.PartToolCall, Name: name, Text: string(trace.Meta("{}").With(field, text))}
}
