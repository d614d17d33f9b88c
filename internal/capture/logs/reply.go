package logs

import (
	"time"

	"whet/internal/capture/assemble"
	"whet/internal/trace"
)

// reply gathers one response that spans several lines of a transcript, and the tool results that come among them.
type reply struct {
	message trace.Message
	call    trace.Call
	results []input
}

// input is a message that waits for the response before it to end.
type input struct {
	message trace.Message
	entry   assemble.Entry
}

// uniqueID is the least length of a provider's message id. Shorter ones come from local servers, which repeat them.
const uniqueID = 20

func newReply(call trace.Call) reply {
	call.Partial = true // a transcript lacks some of what its harness sent
	return reply{message: trace.Message{Role: trace.RoleAssistant}, call: call}
}

// lastsUntil takes the time of the response's latest line, if it has one.
func (r *reply) lastsUntil(at time.Time) {
	if !at.IsZero() {
		r.call.LatencyMS = new(max(0, at.Sub(r.call.StartedAt).Milliseconds()))
	}
}

// addTo adds the response, and then the results that came while it was written.
func (r *reply) addTo(t *assemble.Transcript) {
	t.Reply(r.message, r.call)
	for _, in := range r.results {
		t.Input(in.message, in.entry)
	}
}
