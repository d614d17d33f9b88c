package proxy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"whet/internal/capture/assemble"
	"whet/internal/trace"
	"whet/internal/wire"
)

// finish journals the call, and readies its conversation for the next request.
func (x *exchange) finish(reply wire.Reply, status trace.CallStatus) {
	defer func() {
		if fault := recover(); fault != nil { // a fault of ours must not cost the user a reply
			x.log.Error("a call was not recorded", "agent", x.agent, "reason", fault)
			x.lost("internal error")
		}
	}()
	now, c := time.Now(), &x.call
	c.ConversationID, c.Pin, c.Status = x.pin.ConversationID, x.pin.Ord, status
	c.Model, c.ResponseID, c.FinishReason, c.Usage = cmp.Or(reply.Model, c.Model), reply.ID, reply.FinishReason, reply.Usage
	c.LatencyMS = new(now.Sub(x.started).Milliseconds())
	c.Error = x.rows.AddText(x.setup.Redactor.String(scrub(reply.Error, x.request)))
	x.recordInput()
	if len(reply.Message.Parts) > 0 || status == trace.CallOK {
		clean, sensitive := x.setup.Redactor.Message(reply.Message)
		c.Reply, x.sensitive = x.rows.Add(trace.NewBlob(clean)), x.sensitive || sensitive
		c.Match = x.history.match(len(x.history))
		c.Match.Reply = reply.Message.Key()
		if signature := reply.Message.Signature(); signature != "" {
			c.Match.Signature = trace.KeyOf(signature)
		}
	}
	x.recordTurn()
	x.recordResults()
	x.rows.Calls = append(x.rows.Calls, *c)
	x.rows.ToolCalls = append(x.rows.ToolCalls, new(assemble.Unanswered).Request(c, c.Reply, reply.Message.Parts)...)
	x.commit(now)
}

func (x *exchange) commit(now time.Time) {
	l, c := x.live, &x.call
	l.mu.Lock()
	l.conversation.Signed = l.conversation.Signed || c.Match.Signature != 0
	l.conversation.EndedAt, l.pin.UsedAt = now, now
	x.rows.Conversations = append(x.rows.Conversations, l.conversation)
	if !l.stored {
		x.rows.Pins = append(x.rows.Pins, x.pin)
	}
	l.mu.Unlock()

	s := &step{conversationID: c.ConversationID, turnID: c.TurnID, callID: c.ID, match: c.Match}
	stored := x.journal.Append(&x.rows) == nil // the journal counts its own losses
	if stored {
		s.node = c.Input
		x.cache.add(x.fresh)
	}
	l.mu.Lock()
	l.stored = l.stored || stored && l.pin.Ord == x.pin.Ord && len(l.pin.Insertions) == len(x.pin.Insertions)
	if !c.Reply.IsZero() {
		l.last = s
	}
	l.mu.Unlock()
	x.tracker.remember(x.agent, x.user, s)
}

// recordInput stores what the model saw. Of the history, that is only what the previous call lacks.
func (x *exchange) recordInput() {
	c := &x.call
	if len(x.sent.System) > 0 {
		c.System = x.summarise("system "+x.dialect.Name, strings.Join(x.sent.System, ","), func(string) trace.Message {
			system := trace.Message{Role: trace.RoleSystem}
			for _, raw := range x.sent.System {
				system.Parts = append(system.Parts, x.dialect.Message(raw).Parts...)
			}
			return system
		}).blob
	}
	text := func(s string) trace.Hash {
		if s == "" || s == "{}" {
			return trace.Hash{}
		}
		return x.summarise("text", s, func(s string) trace.Message { return trace.TextMessage("", s) }).blob
	}
	c.Tools, c.Params = text(x.sent.Tools), text(x.sent.Params)

	var node trace.Node
	for _, s := range x.history {
		node.ID, node.Blobs = node.ID.Extend(s.blob), append(node.Blobs, s.blob)
		if x.previous != nil && node.ID == x.previous.node {
			node.Parent, node.Blobs = node.ID, nil
		}
	}
	if c.Input = node.ID; len(node.Blobs) > 0 {
		x.rows.Nodes = append(x.rows.Nodes, node)
	}
}

// recordTurn continues the previous call's turn, unless a user has spoken since.
func (x *exchange) recordTurn() {
	c, added := &x.call, x.history[x.reply+1:]
	turn := trace.Turn{ConversationID: c.ConversationID, Agent: x.agent, User: x.user, StartedAt: x.started, Ord: c.Ord, Meta: x.meta,
		Sensitive: x.sensitive || slices.ContainsFunc(added, func(s summary) bool { return s.sensitive })}
	query := len(x.history) - 1
	for query >= 0 && !x.history[query].opensTurn {
		query--
	}
	if query <= x.reply && x.previous != nil {
		if c.TurnID, turn.ID = x.previous.turnID, x.previous.turnID; turn.Sensitive {
			x.rows.Turns = append(x.rows.Turns, turn)
		}
		return
	}
	// The id comes from the history, so that a retry joins the turn that it repeats.
	var opened trace.Hash
	for i, s := range x.history[:query+1] {
		opened = opened.Extend(s.blob)
		if i > x.reply && !s.hasResult || i == query {
			turn.Opening, turn.Query = append(turn.Opening, s.blob), s.blob
		}
	}
	turn.ID = trace.HashID("turn", c.ConversationID, opened.String(), x.after)
	if c.TurnID = turn.ID; turn.User == "" && query >= 0 {
		turn.User = x.setup.Redactor.Name(x.dialect.Message(x.sent.Messages[query]).Name)
	}
	x.rows.Turns = append(x.rows.Turns, turn)
}

// recordResults gives the previous reply's tool calls the results that this request carries.
func (x *exchange) recordResults() {
	if x.reply < 0 || !slices.ContainsFunc(x.history[x.reply:], func(s summary) bool { return s.hasResult }) {
		return
	}
	issuer := x.call
	if x.previous != nil {
		issuer.ID, issuer.TurnID = x.previous.callID, x.previous.turnID
	} else { // that call went past the proxy, so its tool calls are filed under this one
		issuer.ID = trace.HashID("unseen call", x.call.ConversationID, x.call.Input.String())
	}
	var waiting assemble.Unanswered
	waiting.Request(&issuer, x.history[x.reply].blob, x.dialect.Message(x.sent.Messages[x.reply]).Parts)
	for i := x.reply + 1; i < len(x.history); i++ {
		for _, row := range waiting.Answer(x.history[i].blob, x.dialect.Message(x.sent.Messages[i]).Parts) {
			if x.previous == nil {
				row.CallID = x.call.ID
			}
			x.rows.ToolCalls = append(x.rows.ToolCalls, row)
		}
	}
}
