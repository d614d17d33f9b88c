package detect

import (
	"slices"

	"whet/internal/trace"
)

// The types of Step.
const (
	StepCall    = "call"    // the tokens of a call
	StepMessage = "message" // what a call says
	StepTool    = "tool"    // an answered tool call
	StepEvent   = "event"
)

// Step is something that an agent did, reduced to what the loop and spike
// detectors compare. With steps, a stream engine can do the same arithmetic.
type Step struct {
	Type   string `json:"type"`
	ID     string `json:"id"` // of the call, the tool call or the event
	TurnID string `json:"turn_id,omitempty"`
	CallID string `json:"call_id,omitempty"`
	At     int64  `json:"at"` // Unix milliseconds
	// Untimed means that At gives only the order.
	Untimed bool `json:"untimed,omitempty"`
	// Line is the sequence within the conversation that the step is compared in.
	Line string `json:"line"`
	Name string `json:"name,omitempty"`
	// Key is equal for steps that are the same over again, and Request for tool calls that are so whatever their results.
	Key     string `json:"key,omitempty"`
	Request string `json:"request,omitempty"`
	IsError bool   `json:"is_error"`
	Tokens  int64  `json:"tokens,omitempty"`
	// Usual is the tokens that nine of the agent's calls in ten stay under, or 0 if that is not known yet.
	Usual int64 `json:"usual,omitempty"`
}

// Steps returns the steps of a conversation's turns and events. Those of one type are in order.
func Steps(in Input) []Step {
	steps := callSteps(in)
	for _, a := range slices.Concat(attempts(in.Conversation)...) {
		steps = append(steps, Step{Type: StepTool, ID: a.ID, TurnID: a.TurnID, CallID: a.CallID, At: a.call.StartedAt.UnixMilli(), Line: a.turn.Subagent,
			Name: a.Name, Key: trace.HashID(a.Name, trace.CanonicalJSON(a.Arguments), a.Result), Request: trace.HashID(a.Name + a.Arguments), IsError: a.IsError})
	}
	if len(in.Events) > 0 {
		events, moves := eventMoves(in)
		for i, e := range events {
			steps = append(steps, Step{Type: StepEvent, ID: e.ID, At: e.At.UnixMilli(), Name: e.Kind, Key: trace.HashID(moves[i].key)})
		}
	}
	for i := range steps {
		steps[i].Untimed = in.Conversation.Untimed
	}
	return steps
}

func callSteps(in Input) (steps []Step) {
	for _, placed := range asRecorded(in.Conversation) {
		t, c := placed.turn, placed.call()
		at := c.StartedAt.UnixMilli()
		if used := tokensIn(t, c); used != 0 {
			steps = append(steps, Step{Type: StepCall, ID: c.ID, TurnID: t.ID, CallID: c.ID, At: at, Line: historyOf(t, c),
				Tokens: used, Usual: int64(usualFor(c, in.Profile))})
		}
		if said, counts := utteranceOf(c); counts {
			steps = append(steps, Step{Type: StepMessage, ID: c.ID, TurnID: t.ID, CallID: c.ID, At: at, Line: t.ID,
				Name: said.speaker, Key: trace.HashID(said.speaker, said.text)})
		}
	}
	return steps
}
