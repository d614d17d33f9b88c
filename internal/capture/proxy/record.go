package proxy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"whet/internal/capture/assemble"
	"whet/internal/model/price"
	"whet/internal/trace"
	"whet/internal/wire"
)

// finish journals the call, and readies its conversation for the next request. reply is what the relay has read.
func (x *exchange) finish(reply wire.Reply, status trace.CallStatus) {
	defer x.survive("a call was not recorded")
	if x.joined() { // that was made of several answers, and the call is the last one's
		id := reply.ID
		x.delivered, reply = cmp.Or(x.delivered, new(reply.Message)), x.blocking.latest()
		if status != trace.CallCancelled {
			status = x.status(reply, nil)
		}
		if x.dialect.Chains && x.sent.Thread == "" {
			reply.ID = id // by which the next request will name it
		}
	}
	now, c, delivered := time.Now(), &x.call, *cmp.Or(x.delivered, &reply.Message)
	failure, clean := x.recordCall(now, reply, status, len(delivered.Parts) > 0)
	if !c.Reply.IsZero() {
		delivered = x.recordDelivered(reply.Message, delivered)
	}
	blob := c.Reply
	if x.joined() {
		blob = cmp.Or(c.Delivered, c.Reply)
	} else {
		delivered.Parts = reply.Message.Parts // the filter leaves tool calls as they are
	}
	rows := new(assemble.Unanswered).Request(c, blob, delivered.Parts)
	x.rows.ToolCalls = append(x.rows.ToolCalls, rows...)
	x.recordWithheld(clean, len(rows))
	x.rows.Calls = append(x.rows.Calls, *c)
	x.keepPast(delivered)
	x.advance(delivered, blob, x.commit(now))
	x.report(now, failure)
}

// recordCall fills in what the model saw and answered. It returns the failure and the answer, redacted.
func (x *exchange) recordCall(now time.Time, reply wire.Reply, status trace.CallStatus,
	answered bool) (failure string, clean trace.Message) {
	c := &x.call
	c.ConversationID, c.Pin = x.pin.ConversationID, x.pin.Ord
	c.Status = status
	c.Model = cmp.Or(reply.Model, c.Model)
	c.ResponseID = reply.ID
	c.FinishReason = reply.FinishReason
	c.Usage = wire.Served(reply.Usage, x.tier)
	c.LatencyMS = new(now.Sub(x.started).Milliseconds())
	c.CostUSD = x.cost()
	failure = x.setup.Redactor.String(scrub(reply.Error, x.request))
	c.Error = x.rows.AddText(failure)
	x.recordInput()
	if answered || len(reply.Message.Parts) > 0 || status == trace.CallOK {
		var sensitive bool
		clean, sensitive = x.setup.Redactor.Message(reply.Message)
		c.Reply = x.rows.Add(trace.NewBlob(clean))
		x.sensitive = x.sensitive || sensitive
	}
	x.recordTurn()
	if x.asked == nil {
		x.recordResults()
	}
	x.rows.Signals = x.filter.Signals(c, clean)
	return failure, clean
}

// cost prefers the operator's price for the name that the client used, which may be a deployment's or an alias.
func (x *exchange) cost() *float64 {
	cfg, u := x.setup.Config, x.call.Usage
	if _, own := cfg.Prices[x.sent.Model]; !own {
		if cost := price.Cost(cfg, x.call.Model, u); cost != nil || x.sent.Model == x.call.Model {
			return cost
		}
	}
	return price.Cost(cfg, x.sent.Model, u)
}

// recordDelivered stores the reply as the client got it, if that is not the model's, and returns the one to match.
func (x *exchange) recordDelivered(m, delivered trace.Message) trace.Message {
	c := &x.call
	joined := x.joined() && !slices.Equal(delivered.Parts, m.Parts)
	if joined || delivered.Text() != m.Text() {
		m = delivered
		clean, _ := x.setup.Redactor.Message(m)
		c.Delivered = x.rows.Add(trace.NewBlob(clean))
	}
	c.Match = x.earlier.match(x.history)
	c.Match.Reply = m.Key()
	if signature := m.Signature(); signature != "" {
		c.Match.Signature = trace.KeyOf(signature)
	}
	return m
}

// commit journals the rows, and reports whether it could.
func (x *exchange) commit(now time.Time) (stored bool) {
	l := x.live
	l.mu.Lock()
	l.conversation.Signed = l.conversation.Signed || x.call.Match.Signature != 0
	l.conversation.EndedAt, l.pin.UsedAt = now, now
	x.rows.Conversations = append(x.rows.Conversations, l.conversation)
	if !l.stored {
		x.rows.Pins = append(x.rows.Pins, x.pin)
	}
	l.mu.Unlock()
	if x.journal.Append(&x.rows) != nil { // the journal counts its own losses
		return false
	}
	x.cache.add(x.fresh)
	if x.carried == nil && x.asked == nil {
		x.cache.addHistory(x.history, x.earlier.through(x.history))
		if x.known {
			x.cache.addHistory(x.history[:x.earlier.messages], x.earlier)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pin.Ord == x.pin.Ord && len(l.pin.Insertions) == len(x.pin.Insertions) { // no other request has changed it
		l.stored = true
	}
	return true
}

// advance lets the next request find this call, whose reply is stored as blob.
func (x *exchange) advance(reply trace.Message, blob trace.Hash, stored bool) {
	l, c := x.live, &x.call
	if !x.dialect.Chains { // no request will need its outline
		reply.Parts = nil
	}
	s := newStep(c, reply)
	if s.reply = blob; x.blocking != nil && x.blocking.kept != nil && x.dialect.Chains {
		s.amendment = &amendment{*x.blocking.kept, reply}
	}
	if !stored {
		s.node = trace.Hash{} // the next call must store the whole history
	}
	if !c.Reply.IsZero() {
		l.mu.Lock()
		l.last = s
		l.mu.Unlock()
	}
	if tail := c.Match.Tail; len(tail) > 0 {
		x.tracker.remember(ending{x.agent, x.user, c.Match.Reply, tail[len(tail)-1]}, s)
	}
	if x.dialect.Chains && c.ResponseID != "" && !c.Reply.IsZero() {
		x.tracker.remember(idEnding(x.agent, c.ResponseID), s)
	}
	if c.Status != trace.CallOK && x.previous != nil {
		x.tracker.reopen(x.previous)
	}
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

	seen := x.history
	if x.asked != nil {
		seen = x.asked
	}
	switch earlier := x.earlier; {
	case x.carried != nil:
		c.Input = x.addNode(x.carried.node, seen)
	case x.asked == nil && x.known:
		c.Input = x.addNode(earlier.node, seen[earlier.messages:])
	case x.asked == nil && x.previous == nil && earlier.messages > 0: // others may go on from there too
		c.Input = x.addNode(x.addNode(trace.Hash{}, seen[:earlier.messages]), seen[earlier.messages:])
		x.known = true
	default:
		c.Input = x.addNode(trace.Hash{}, seen)
	}
}

// addNode stores messages as what follows a stored history, and returns the id of the whole.
func (x *exchange) addNode(parent trace.Hash, messages history) trace.Hash {
	node := trace.Node{ID: parent, Parent: parent}
	for _, s := range messages {
		node.ID = node.ID.Extend(s.blob)
		node.Blobs = append(node.Blobs, s.blob)
		if x.previous != nil && node.ID == x.previous.node {
			node.Parent, node.Blobs = node.ID, nil
		}
	}
	if len(node.Blobs) > 0 {
		x.rows.Nodes = append(x.rows.Nodes, node)
	}
	return node.ID
}

// recordTurn continues the previous call's turn, unless a user has spoken since.
func (x *exchange) recordTurn() {
	c, added := &x.call, x.history[x.reply+1:]
	turn := trace.Turn{ConversationID: c.ConversationID, Agent: x.agent, User: x.speaker, StartedAt: x.started, Ord: c.Ord, Meta: x.meta,
		Subagent: x.setup.Redactor.Name(x.request.Header.Get("X-Claude-Code-Agent-Id"))}
	turn.Note(x.sensitive || slices.ContainsFunc(added, func(s summary) bool { return s.sensitive }), x.marked)
	query := x.history.lastQuery()
	if query <= x.reply && x.previous != nil {
		c.TurnID, turn.ID = x.previous.turnID, x.previous.turnID
		if turn.Sensitive { // which is all that the stored turn can lack
			x.rows.Turns = append(x.rows.Turns, turn)
		}
		return
	}
	// The id comes from the history, so that a retry joins the turn that it repeats.
	opened := x.earlier.through(x.history[:query+1]).node
	for i, s := range x.history[:query+1] {
		if i > x.reply && !s.hasResult || i == query {
			turn.Opening = append(turn.Opening, s.blob)
			turn.Query = s.blob
		}
	}
	turn.ID = trace.Beside(c.ConversationID, trace.HashID("turn", c.ConversationID, opened.String(), x.after))
	c.TurnID = turn.ID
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
	waiting.Request(&issuer, x.history[x.reply].blob, x.message(x.reply).Parts)
	for i := x.reply + 1; i < len(x.history); i++ {
		for _, row := range waiting.Answer(x.history[i].blob, x.message(i).Parts) {
			if x.previous == nil {
				row.CallID = x.call.ID
			}
			x.rows.ToolCalls = append(x.rows.ToolCalls, row)
		}
	}
}
