package detect

import (
	"cmp"
	"slices"
	"strconv"

	"whet/internal/trace"
)

// Step is a call, an answered tool call or an event, reduced to what the loop and
// spike detectors compare. With steps, a stream engine can do the same arithmetic.
type Step struct {
	Type   string `json:"type"` // call, tool or event
	ID     string `json:"id"`
	TurnID string `json:"turn_id,omitempty"`
	CallID string `json:"call_id,omitempty"`
	At     int64  `json:"at"` // Unix milliseconds
	// Line is the sequence within the conversation that the step is compared in.
	Line string `json:"line"`
	Name string `json:"name,omitempty"`
	// Key is equal for steps that are the same over again.
	Key     string `json:"key,omitempty"`
	IsError bool   `json:"is_error"`
	Tokens  int64  `json:"tokens,omitempty"`
}

// Steps returns the steps of a conversation's turns and events, in order.
func Steps(in Input) (steps []Step) {
	for _, t := range in.Conversation.Turns {
		total, _ := strconv.ParseInt(t.Meta.Get("tokens"), 10, 64) // 0 if the log gives none
		for i := range t.Calls {
			c := &t.Calls[i]
			if used := tokens(c); used != 0 || total != 0 {
				steps = append(steps, Step{Type: "call", ID: c.ID, TurnID: t.ID, CallID: c.ID, At: c.StartedAt.UnixMilli(),
					Line: t.Subagent + "/" + c.Model, Tokens: cmp.Or(used, total)})
			}
		}
	}
	for _, a := range slices.Concat(actions(in.Conversation)...) {
		if a.Result != "" || a.IsError {
			steps = append(steps, Step{Type: "tool", ID: a.ID, TurnID: a.TurnID, CallID: a.CallID, At: a.call.StartedAt.UnixMilli(), Line: a.turn.Subagent,
				Name: a.Name, Key: trace.HashID(a.Name, trace.CanonicalJSON(a.Arguments), a.Result), IsError: a.IsError})
		}
	}
	if len(in.Events) == 0 {
		return steps
	}
	events, keyed := eventSteps(in)
	for i, e := range events {
		steps = append(steps, Step{Type: "event", ID: e.ID, At: e.At.UnixMilli(), Name: e.Kind, Key: trace.HashID(keyed[i].key)})
	}
	return steps
}
