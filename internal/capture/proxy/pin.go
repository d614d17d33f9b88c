package proxy

import (
	"slices"

	"whet/internal/agent"
	"whet/internal/config"
	"whet/internal/trace"
	"whet/internal/wire"
)

// pinConversation settles the added text. What a restart must not forget is journalled before the request goes out.
func (x *exchange) pinConversation() {
	l := x.live
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.last; last != nil {
		if x.sent.Thread != "" && x.carried == nil {
			x.carry(last)
		}
		x.after = last.callID
		if x.previous == nil && x.reply >= 0 && last.match.Reply == x.history[x.reply].key {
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
		pin.Insertions = append(slices.Clip(pin.Insertions), in)
		inserted = true
	}
	return inserted
}

// addText repeats the pin's insertions at their anchors, and adds text to the system prompt.
func (x *exchange) addText(body, text string) (wire.Spliced, error) {
	unsent := x.unsent()
	for _, in := range x.pin.Insertions {
		for i := unsent; i < len(x.history); i++ {
			if x.history[i].key != in.Anchor || i > 0 && x.history[i-1].key != in.Before {
				continue
			}
			if attached, err := x.dialect.Attach(body, i-unsent, in.Text); err == nil { // if not, the rest of the pin still has to hold
				body = attached.String()
			}
			break
		}
	}
	switch own := x.peer.OwnSystemPrompt; {
	case text == "" || x.sent.Closed:
		return wire.Unchanged(body), nil
	case x.dialect == &wire.Chat && (own == nil && x.upstream == "ollama" || own != nil && *own):
		return wire.AddOllamaText(body, text)
	case x.dialect == &wire.OllamaChat && own != nil && !*own && len(x.sent.Messages) > 0:
		return wire.Chat.AddText(body, text)
	}
	return x.dialect.AddText(body, text)
}

// applyPin adds the pin's text, or puts a distilled prompt in the place of the system prompt that it was made from.
func (x *exchange) applyPin(body string) (wire.Spliced, error) {
	rewrite := x.pin.Rewrite
	if rewrite.From == "" || len(x.sent.System) != 1 || x.sent.Closed {
		return x.addText(body, x.pin.Text)
	}
	if system := x.dialect.Message(x.sent.System[0]); rewrite.Fits(system) {
		if replaced, ok := wire.ReplaceSystem(body, system.Text(), rewrite.To); ok {
			return x.addText(replaced, rewrite.Added)
		}
	}
	return x.addText(body, x.pin.Text)
}
