package proxy

import (
	"cmp"
	"slices"
	"strings"

	"whet/internal/agent"
	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/wire"
)

// longShared is how many earlier messages show that another follow-up to a reply is an edit, and no stranger's.
const longShared = 3

func (x *exchange) findConversation() {
	ctx := x.request.Context()
	c := trace.Conversation{Agent: x.agent, User: x.user, Source: store.SourceProxy, StartedAt: x.started, Meta: x.meta}
	for _, name := range conversationHeaders {
		c.Key = cmp.Or(c.Key, x.request.Header.Get(name))
	}
	c.Key = strings.Clone(x.setup.Redactor.Name(cmp.Or(c.Key, x.sent.Thread)))
	var candidates []*step
	if x.sent.Follows != "" {
		candidates = x.tracker.named(ctx, x.agent, x.sent.Follows)
		if x.call.Partial = len(candidates) != 1; !x.call.Partial {
			x.carry(candidates[0])
		}
	} else if x.sent.Thread == "" {
		candidates = x.tracker.candidates(ctx, x.agent, x.user, x.history, x.reply)
	}
	next := x.history[x.reply+1:].match().Input
	if c.Key != "" {
		c.ID = trace.ConversationID(x.agent, c.Key)
		x.previous = x.tracker.choose(slices.DeleteFunc(candidates, func(s *step) bool { return s.conversationID != c.ID }), next, true)
		x.live = x.tracker.open(ctx, c, true)
		return
	}
	mayEdit := x.sent.Follows == "" && (x.user != "" || x.reply >= longShared)
	if x.previous = x.tracker.choose(candidates, next, mayEdit); x.previous != nil {
		c.ID = x.previous.conversationID
		x.live = x.tracker.open(ctx, c, true)
		return
	}
	shared, inherit := x.tracker.sharedPin(ctx, candidates, c)
	c.ID = trace.NewID()
	if x.live = x.tracker.open(ctx, c, false); inherit {
		shared.ConversationID, shared.Inherited = c.ID, true
		x.live.pin = shared // nobody else knows the id yet
	}
}

// carry puts the reply of s before the messages that were sent.
func (x *exchange) carry(s *step) {
	x.carried, x.call.Partial = s, s.partial || s.node.IsZero()
	x.history = slices.Insert(x.history, 0, summary{blob: s.reply, key: s.match.Reply, signature: s.match.Signature, assistant: true})
	x.reply = x.history.lastReply()
}

// pinConversation settles the added text. What a restart must not forget is journalled before the request goes out.
func (x *exchange) pinConversation() {
	l := x.live
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.last; last != nil {
		if x.sent.Thread != "" && x.carried == nil {
			x.carry(last)
		}
		if x.after = last.callID; x.previous == nil && x.reply >= 0 && last.match.Reply == x.history[x.reply].key {
			x.previous = last
		}
	}
	x.signed = l.conversation.Signed || slices.ContainsFunc(x.history, func(s summary) bool { return s.signature != 0 })
	pin, isNew := x.setup.State.Pin(l.pin, agent.Request{
		Agent: x.agent, ConversationID: l.conversation.ID, Mode: x.settings.Pin, Now: x.started,
		Recipient: trace.Recipient{User: x.recipient(), Role: x.meta.Get("role"), Channel: x.meta.Get("channel")},
		OpensTurn: slices.ContainsFunc(x.history[x.reply+1:], func(s summary) bool { return s.opensTurn }),
		Signed:    x.signed || x.sent.Closed, // either way it can be given nothing, and must not count as treated
	})
	if inserted := x.trigger(&pin); isNew || inserted {
		l.stored = false
	}
	l.pin, x.pin = pin, pin
	// A new conversation without a name can only be found again through this call's record, which has the pin too.
	if findable := l.conversation.Key != "" || x.previous != nil; !l.stored && findable {
		l.stored = x.journal.Append(&trace.Batch{Conversations: []trace.Conversation{l.conversation}, Pins: []trace.Pin{pin}}) == nil
	}
}

// recipient is the user whose changes apply. A group chat's sender counts only if the pin ends with the turn, or others would get them too.
func (x *exchange) recipient() string {
	if x.settings.Pin == config.PinTurn && !x.signed {
		return x.speaker
	}
	return x.user
}

// trigger attaches the changes that the new messages call for to the newest one.
func (x *exchange) trigger(pin *trace.Pin) (inserted bool) {
	newest, waiting := len(x.history)-1, x.setup.State.Triggered(*pin)
	if len(waiting) == 0 || newest < 0 || x.history[newest].assistant {
		return false
	}
	var added []trace.Message
	for i := x.reply + 1; i <= newest; i++ {
		added = append(added, x.message(i))
	}
	for _, c := range agent.Fired(*pin, waiting, added...) {
		in := trace.Insertion{ChangeID: c.ID, Anchor: x.history[newest].key, Blob: x.history[newest].blob, Text: agent.InsertionText(c)}
		if newest > 0 {
			in.Before = x.history[newest-1].key
		}
		pin.Insertions, inserted = append(slices.Clip(pin.Insertions), in), true
	}
	return inserted
}

func (x *exchange) addText(body string) (string, error) {
	unsent := len(x.history) - len(x.sent.Messages)
	for _, in := range x.pin.Insertions {
		for i := unsent; i < len(x.history); i++ {
			if x.history[i].key != in.Anchor || i > 0 && x.history[i-1].key != in.Before {
				continue
			}
			if attached, err := x.dialect.Attach(body, i-unsent, in.Text); err == nil { // if not, the rest of the pin still has to hold
				body = attached
			}
			break
		}
	}
	switch {
	case x.pin.Text == "" || x.sent.Closed:
		return body, nil
	case x.upstream == "ollama" && x.dialect == &wire.Chat:
		return wire.AddOllamaText(body, x.pin.Text)
	}
	return x.dialect.AddText(body, x.pin.Text)
}
