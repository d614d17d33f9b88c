package sweep

import (
	"cmp"

	"whet/internal/trace"
)

// conversation tells an attempt as a turn in which Whet's check is a tool, so that rejections become patterns.
func (a *Attempt) conversation(agent string) trace.Conversation {
	file := trace.Meta("").With("file", a.File)
	reply := trace.TextMessage(trace.RoleAssistant, a.Reply)
	reply.Parts = append(reply.Parts, trace.Part{Type: trace.PartToolCall, Name: "submit_edit", Text: string(file)})
	result := trace.Part{Type: trace.PartToolResult, Text: cmp.Or(a.Reason, string(a.Ending)),
		IsError: a.Ending == Rejected || a.Ending == Stalled}
	call := trace.Call{Usage: a.Usage, CostUSD: a.CostUSD, LatencyMS: new(a.Run.Took.Milliseconds()), Partial: true}
	return trace.Conversation{ID: a.ID, Agent: agent, Source: Source, Meta: file, Turns: []trace.Turn{{
		Meta: trace.Meta("").With("route", string(a.Strategy)),
		Messages: []trace.Message{
			trace.TextMessage(trace.RoleUser, a.Prompt), reply, {Role: trace.RoleTool, Parts: []trace.Part{result}},
		},
		Calls: []trace.Call{call},
	}}}
}
