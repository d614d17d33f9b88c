package proxy

import (
	"cmp"
	"slices"
	"strings"

	"whet/internal/trace"
)

// longShared is how many earlier messages show that another follow-up to a reply is an edit, and no stranger's.
const longShared = 3

// conversationHeaders name a conversation: Whet's own header, then those that clients send anyway.
var conversationHeaders = []string{"X-Whet-Conversation", "X-Claude-Code-Session-Id", "Session_id", "Session-Id"}

// findConversation sets x.live, and x.previous if the call that this one follows is known.
func (x *exchange) findConversation() {
	ctx := x.request.Context()
	c := trace.Conversation{Agent: x.agent, User: x.user, Source: trace.SourceProxy, StartedAt: x.started, Meta: x.meta}
	for _, name := range conversationHeaders {
		c.Key = cmp.Or(c.Key, x.request.Header.Get(name))
	}
	c.Key = strings.Clone(x.setup.Redactor.Name(cmp.Or(c.Key, x.sent.Thread)))
	var candidates []*step
	if x.sent.Follows != "" {
		candidates = x.tracker.named(ctx, x.agent, x.sent.Follows)
		if len(candidates) == 1 {
			x.carry(candidates[0])
		} else {
			x.call.Partial = true
		}
	} else if x.sent.Thread == "" {
		candidates = x.tracker.candidates(ctx, x.agent, x.user, x.history, x.earlier)
	}
	next := noMessages.through(x.history[x.reply+1:]).key
	if c.Key != "" {
		c.ID = trace.ConversationID(x.agent, c.Key)
		x.previous = x.tracker.choose(slices.DeleteFunc(candidates, func(s *step) bool { return s.conversationID != c.ID }), next, true)
		x.live = x.tracker.open(ctx, c, true)
		return
	}
	mayEdit := x.sent.Follows == "" && (x.user != "" || x.reply >= longShared)
	x.previous = x.tracker.choose(candidates, next, mayEdit)
	if x.previous != nil {
		c.ID = x.previous.conversationID
		x.live = x.tracker.open(ctx, c, true)
		return
	}
	shared, inherit := x.tracker.sharedPin(ctx, candidates, c)
	c.ID = trace.NewID()
	x.live = x.tracker.open(ctx, c, false)
	if inherit {
		shared.ConversationID, shared.Inherited = c.ID, true
		x.live.pin = shared // nobody else knows the id yet
	}
}

// carry puts the reply of s before the messages that were sent.
func (x *exchange) carry(s *step) {
	x.carried = s
	x.call.Partial = s.partial || s.node.IsZero()
	x.history = slices.Insert(x.history, 0, summary{blob: s.reply, key: s.match.Reply, signature: s.match.Signature, assistant: true})
	x.findReply()
}
