package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"whet/internal/agent"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/wire"
)

// conversationHeaders name a conversation: Whet's own header, then those that clients send anyway.
var conversationHeaders = []string{"X-Whet-Conversation", "X-Claude-Code-Session-Id"}

// exchange is one call on its way through.
type exchange struct {
	*Proxy
	setup   *Setup
	dialect *wire.Dialect
	request *http.Request
	agent   string
	started time.Time

	user      string
	meta      trace.Meta
	sensitive bool
	sent      wire.Request
	history   history
	reply     int // the index in history of the reply that this call follows up, or -1

	live     *live
	previous *step  // the call that gave that reply, if it is known
	after    string // the conversation's last answered call, which tells a repeat from a retry
	pin      trace.Pin

	call  trace.Call
	rows  trace.Batch
	cache *messageCache
	fresh map[fingerprint]summary // the messages in rows
}

// prepare reads a request, finds its conversation, and returns the body to send.
func (x *exchange) prepare(raw string) (body string, changed bool, err error) {
	defer func() {
		if fault := recover(); fault != nil { // a fault of ours must not cost the user a call
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	plain := raw
	if encoding := x.request.Header.Get("Content-Encoding"); encoding != "" {
		decoded, err := decode(strings.NewReader(raw), encoding)
		if err != nil {
			return "", false, err
		}
		defer func() { _ = decoded.Close() }()
		if plain, err = readText(decoded, 0); err != nil {
			return "", false, err
		}
	}
	if max(len(raw), len(plain)) > maxBody {
		return "", false, errors.New("the request is too large to record")
	}
	if x.sent, err = x.dialect.Split(plain); err != nil {
		return "", false, err
	}
	x.readRequest()
	x.findConversation()
	x.pinConversation()
	if body, err = x.addText(plain); err != nil || body == plain {
		return raw, false, err
	}
	return body, true, nil
}

func (x *exchange) readRequest() {
	header, redactor := x.request.Header, x.setup.Redactor
	x.user = strings.Clone(redactor.Name(cmp.Or(header.Get("X-Whet-User"), x.sent.User)))
	if given := header.Get("X-Whet-Meta"); given != "" {
		meta, ok := trace.ParseMeta(given)
		if !ok {
			meta = meta.With("unparsed", given)
		}
		x.meta, x.sensitive = redactor.Meta(meta)
	}
	x.cache, x.fresh = x.seen.Load(), map[fingerprint]summary{}
	x.history = make(history, len(x.sent.Messages))
	for i, raw := range x.sent.Messages {
		x.history[i] = x.summarise(x.dialect.Name, raw, x.dialect.Message)
	}
	x.reply = x.history.lastReply()
	x.call = trace.Call{ID: trace.NewID(), Agent: x.agent, Source: store.SourceProxy, Dialect: x.dialect.Name, Model: x.sent.Model,
		StartedAt: x.started, Ord: x.started.UnixMicro(), Meta: x.meta}
}

// summarise describes a message, and adds it to the rows unless it is already in the journal.
func (x *exchange) summarise(kind, raw string, read func(string) trace.Message) summary {
	f := x.cache.fingerprint(kind, raw)
	s, ok := x.cache.get(f)
	if ok {
		return s
	}
	m := read(raw)
	clean, sensitive := x.setup.Redactor.Message(m)
	s = summary{blob: x.rows.Add(trace.NewBlob(clean)), key: m.Key(), assistant: m.Role == trace.RoleAssistant,
		opensTurn: m.OpensTurn(), hasResult: m.Has(trace.PartToolResult), sensitive: sensitive}
	if signature := m.Signature(); signature != "" {
		s.signature = trace.KeyOf(signature)
	}
	x.fresh[f] = s
	return s
}

func (x *exchange) findConversation() {
	ctx := x.request.Context()
	c := trace.Conversation{Agent: x.agent, User: x.user, Source: store.SourceProxy, StartedAt: x.started, Meta: x.meta}
	for _, name := range conversationHeaders {
		c.Key = cmp.Or(c.Key, x.setup.Redactor.Name(x.request.Header.Get(name)))
	}
	candidates := x.tracker.candidates(ctx, x.agent, x.user, x.history, x.reply)
	if c.Key != "" {
		c.ID = trace.ConversationID(x.agent, c.Key)
		x.previous = x.tracker.choose(slices.DeleteFunc(candidates, func(s *step) bool { return s.conversationID != c.ID }))
		x.live = x.tracker.open(ctx, c, true)
		return
	}
	if x.previous = x.tracker.choose(candidates); x.previous != nil {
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

// pinConversation settles the added text. What a restart must not forget is journalled before the request goes out.
func (x *exchange) pinConversation() {
	l := x.live
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.last; last != nil {
		if x.after = last.callID; x.previous == nil && x.reply >= 0 && last.match.Reply == x.history[x.reply].key {
			x.previous = last
		}
	}
	pin, isNew := x.setup.State.Pin(l.pin, agent.Request{
		Agent: x.agent, ConversationID: l.conversation.ID, Mode: x.setup.Config.Agent(x.agent).Pin, Now: x.started,
		Recipient: trace.Recipient{User: x.user, Role: x.meta.Get("role"), Channel: x.meta.Get("channel")},
		OpensTurn: slices.ContainsFunc(x.history[x.reply+1:], func(s summary) bool { return s.opensTurn }),
		Signed:    l.conversation.Signed || slices.ContainsFunc(x.history, func(s summary) bool { return s.signature != 0 }),
	})
	if inserted := x.trigger(&pin); isNew || inserted {
		l.stored = false
	}
	l.pin, x.pin = pin, pin
	if !l.stored && (len(pin.Arms) > 0 || l.conversation.Key != "") {
		l.stored = x.journal.Append(&trace.Batch{Conversations: []trace.Conversation{l.conversation}, Pins: []trace.Pin{pin}}) == nil
	}
}

// trigger attaches the changes that the new messages call for to the newest one.
func (x *exchange) trigger(pin *trace.Pin) (inserted bool) {
	newest := len(x.history) - 1
	for _, c := range x.setup.State.Triggered(*pin) {
		fires := func(raw string) bool { return c.Trigger.Fires(x.dialect.Message(raw)) }
		if newest < 0 || x.history[newest].assistant || !slices.ContainsFunc(x.sent.Messages[x.reply+1:], fires) {
			continue
		}
		in := trace.Insertion{ChangeID: c.ID, Anchor: x.history[newest].key, Blob: x.history[newest].blob, Text: agent.InsertionText(c)}
		if newest > 0 {
			in.Before = x.history[newest-1].key
		}
		pin.Insertions, inserted = append(slices.Clip(pin.Insertions), in), true
	}
	return inserted
}

func (x *exchange) addText(body string) (_ string, err error) {
	for _, in := range x.pin.Insertions {
		for i, s := range x.history {
			if s.key == in.Anchor && (i == 0 || x.history[i-1].key == in.Before) {
				if body, err = x.dialect.Attach(body, i, in.Text); err != nil {
					return "", err
				}
				break
			}
		}
	}
	if x.pin.Text == "" {
		return body, nil
	}
	return x.dialect.AddText(body, x.pin.Text)
}
