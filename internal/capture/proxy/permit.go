package proxy

import (
	"cmp"
	"fmt"
	"time"

	"whet/internal/capture/block"
	"whet/internal/store"
	"whet/internal/trace"
)

// Permit judges a tool call for an agent whose model calls go past the proxy. Like those of proxied calls, the
// checks are in memory and a breach goes to the journal. It also returns the checks that held.
func (p *Proxy) Permit(agent string, call block.ToolCall) (block.Permit, block.Checks, error) {
	meta, ok := trace.ParseMeta(cmp.Or(string(call.Meta), "{}"))
	if call.Tool == "" || !ok && string(call.Meta) != "null" {
		return block.Permit{}, nil, fmt.Errorf(`%w: the body names the tool, as in {"tool": "refund", "args": {…}}, `+
			"and its meta is an object", trace.ErrInvalid)
	}
	setup, in := p.setup.Load(), call.Input()
	in.Meta, in.Now = meta, time.Now()
	c := block.Conversation{Agent: trace.AgentName(agent), Recipient: trace.Recipient{
		User: setup.Redactor.Name(call.User), Role: meta.Get("role"), Channel: meta.Get("channel")}}
	if call.Conversation != "" {
		c.ID = trace.ConversationID(c.Agent, setup.Redactor.Name(call.Conversation))
	}
	held := block.For(setup.State, c)
	v := held.Judge(in, call.Past, setup.Config.Agent(c.Agent).ChecksFailClosed)
	for _, f := range v.Failures {
		p.lost(store.Unchecked(f.ID))
		p.log.Warn("a check could not be evaluated", "agent", c.Agent, "check", f.ID,
			"reason", trace.Clip(setup.Redactor.String(f.Err.Error()), 200))
	}
	if v.Breached != nil {
		at := trace.Signal{Agent: c.Agent, ConversationID: c.ID, At: in.Now, Detail: trace.Detail{Subject: in.Tool}}
		signals := v.Signals(at, setup.Redactor.String(in.Evidence()))
		for i := range signals {
			signals[i].ID = trace.NewID() // it has no stored call for a place
		}
		_ = p.journal.Append(&trace.Batch{Signals: signals}) // the journal counts its own losses
	}
	return v.Permit(), held, nil
}
