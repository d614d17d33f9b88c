package proxy

import (
	"strconv"
	"time"

	"whet/internal/detect/check"
	"whet/internal/trace"
	"whet/internal/wire"
)

// joined reports whether a call was blocked, so that the client's reply is not one answer of the model's.
func (x *exchange) joined() bool { return x.blocking != nil && x.blocking.tool != "" }

// finishBlocked journals an ask whose answer was blocked, before the next goes out. No request can continue it.
func (x *exchange) finishBlocked(reply wire.Reply) {
	defer x.survive("a call was not recorded")
	now := time.Now()
	failure, clean := x.recordCall(now, reply, x.status(reply, nil), true)
	x.recordWithheld(clean, 0)
	x.rows.Calls = append(x.rows.Calls, x.call)
	x.commit(now)
	x.report(now, failure)
}

// recordWithheld stores the reply's tool calls that the client never got, and their breaches.
// They are numbered after the delivered ones, since the next request counts only those.
func (x *exchange) recordWithheld(clean trace.Message, delivered int) {
	if x.blocking == nil {
		return
	}
	c := &x.call
	for i, w := range x.blocking.withheld {
		p := clean.Parts[w.part]
		row := trace.ToolCall{ID: c.ID + "." + strconv.Itoa(delivered+i), CallID: c.ID, TurnID: c.TurnID,
			ConversationID: c.ConversationID, Agent: c.Agent, Name: p.Name, Blocked: true,
			Request: trace.PartRef{Blob: c.Reply, Index: w.part}}
		x.rows.ToolCalls = append(x.rows.ToolCalls, row)
		at := trace.Signal{Agent: c.Agent, ConversationID: c.ConversationID, TurnID: c.TurnID, CallID: c.ID,
			ToolCallID: row.ID, At: c.StartedAt, Detail: trace.Detail{Subject: p.Name}}
		evidence := (&check.Input{Tool: p.Name, Arguments: p.Text}).Evidence()
		x.rows.Signals = append(x.rows.Signals, w.verdict.Signals(at, evidence)...)
	}
}
