package proxy

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"whet/internal/capture/block"
	"whet/internal/config"
	"whet/internal/filter"
	"whet/internal/inflight"
	"whet/internal/trace"
	"whet/internal/wire"
)

// exchange is one call on its way through.
type exchange struct {
	*Proxy
	setup   *Setup
	dialect *wire.Dialect
	request *http.Request
	route
	settings config.Agent
	filter   filter.Filter
	started  time.Time

	user      string
	speaker   string // who wrote the query: in a group chat, one of many
	meta      trace.Meta
	sensitive bool
	marked    bool // as sensitive, by the client
	sent      wire.Request
	history   history
	reply     int // the index in history of the reply that this call follows up, or -1
	// earlier sums up the messages before that reply, which an earlier call will have sent. known says that they are
	// in the journal as a history.
	earlier digest
	known   bool

	// carried is the call whose history the provider keeps. Its reply then leads history, and is not among the messages sent.
	carried *step

	live     *live
	previous *step  // the call that gave that reply, if it is known
	after    string // the conversation's last answered call, which tells a repeat from a retry
	pin      trace.Pin
	signed   bool // the conversation carries signed thinking

	blocking *blocking       // nil unless a check blocks in this conversation
	asked    history         // what the model saw in an ask after the first: history, with a note
	past     []trace.Message // history in full, once a check has read it

	tier      string // of service, where only a header of the reply names it
	call      trace.Call
	delivered *trace.Message // the reply as the client got it, if the filter or a block changed it
	rows      trace.Batch
	cache     *messageCache
	fresh     map[fingerprint]summary // the messages in rows
}

// prepare reads a request, finds its conversation, and returns the body to send.
func (x *exchange) prepare(raw string, claim *inflight.Claim) (body wire.Spliced, changed bool, err error) {
	defer func() {
		if fault := recover(); fault != nil { // a fault of ours must not cost the user a call
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	plain, err := x.split(raw, claim)
	if err != nil {
		return body, false, err
	}
	x.readRequest()
	x.findConversation()
	x.pinConversation()
	if body, err = x.applyPin(plain); err != nil {
		return body, false, err
	}
	if checks := block.For(x.setup.State, x.conversation()); checks != nil && x.dialect.HasTools() {
		x.blocking = &blocking{x: x, checks: checks, plain: plain, pinned: body}
	}
	body = x.amend(body)
	if changed = body != wire.Unchanged(plain); !changed {
		body = wire.Unchanged(raw)
	}
	kept := len(plain)
	if body != wire.Unchanged(plain) { // it may be a copy
		kept += body.Len()
	}
	for _, blob := range x.rows.Blobs {
		kept += 2 * len(blob.Data) // and once more on their way to the journal
	}
	claim.Keep(int64(kept))
	return body, changed, nil
}

// split unpacks a request and takes it apart, if it is within the limits and there is room to read it.
func (x *exchange) split(raw string, claim *inflight.Claim) (plain string, err error) {
	ctx, plain := x.request.Context(), raw
	if encoding := x.request.Header.Get("Content-Encoding"); encoding != "" {
		decoded, err := inflight.Unpack(strings.NewReader(raw), encoding)
		if err != nil {
			return "", err
		}
		defer func() { _ = decoded.Close() }()
		if plain, err = claim.Read(ctx, decoded, -1, x.maxRequest()); err != nil {
			return "", err
		}
	}
	if err := trace.Bounded(plain, trace.MaxItems); err != nil {
		return "", err
	}
	if err := claim.BuildFrom(ctx, plain); err != nil {
		return "", err
	}
	if x.sent, err = x.dialect.Split(plain); len(x.sent.Messages)+len(x.sent.System) > trace.MaxMessages {
		x.sent, err = wire.Request{}, trace.ErrTooManyMessages
	}
	return plain, err
}

// readRequest takes from the headers and the messages all that later steps need.
func (x *exchange) readRequest() {
	header, redactor := x.request.Header, x.setup.Redactor
	x.user = strings.Clone(redactor.Name(cmp.Or(header.Get("X-Whet-User"), x.sent.User)))
	if given := header.Get("X-Whet-Meta"); given != "" {
		meta, ok := trace.ParseMeta(given)
		if !ok {
			meta = meta.With("unparsed", given)
		}
		x.meta, x.sensitive = redactor.Meta(meta)
		x.marked = meta.Sensitive()
	}
	x.cache, x.fresh = x.seen.Load(), map[fingerprint]summary{}
	kind := x.messageKind()
	x.history = make(history, len(x.sent.Messages))
	for i, raw := range x.sent.Messages {
		x.history[i] = x.summarise(kind, raw, x.readMessage)
	}
	x.findReply()
	x.speaker = x.user
	if query := x.history.lastQuery(); query >= 0 && header.Get("X-Whet-User") == "" {
		x.speaker = cmp.Or(x.history[query].sender, x.user)
	}
	x.filter = filter.Filter{AgentProxy: x.settings.AgentProxy, Agent: x.agent, User: x.speaker}
	if x.dialect.ReadPath != nil {
		x.dialect.ReadPath(x.target.Path, &x.sent)
	}
	x.call = trace.Call{ID: trace.NewID(), Agent: x.agent, Source: trace.SourceProxy, Dialect: x.dialect.Name, Model: x.sent.Model,
		StartedAt: x.started, Ord: x.started.UnixMicro(), Meta: x.meta}
}

// findReply divides the history at the reply that the call follows up.
func (x *exchange) findReply() {
	x.reply = x.history.lastReply()
	x.earlier, x.known = x.cache.digest(x.history[:max(x.reply, 0)])
}

func (x *exchange) messageKind() string {
	if x.settings.SenderPrefix.Regexp != nil {
		return x.dialect.Name + " " + x.agent // the same message has another sender for another agent
	}
	return x.dialect.Name
}

// readMessage also finds the sender in a group chat that names them in the text.
func (x *exchange) readMessage(raw string) trace.Message {
	m := x.dialect.Message(raw)
	if prefix := x.settings.SenderPrefix; prefix.Regexp != nil && m.Name == "" && m.OpensTurn() {
		m.Name = sender(prefix, m.Text())
	}
	return m
}

// sender returns the name that opens text: the prefix's first group, or else all that it matches.
func sender(prefix config.Regexp, text string) string {
	at := prefix.FindStringSubmatchIndex(text)
	if at == nil || at[0] != 0 {
		return ""
	}
	if len(at) > 2 && at[2] >= 0 {
		at = at[2:]
	}
	return trace.AgentName(text[at[0]:at[1]])
}

// message reads history[i] again.
func (x *exchange) message(i int) trace.Message {
	if i < x.unsent() {
		return trace.Message{Role: trace.RoleAssistant, Parts: x.carried.outline}
	}
	return x.dialect.Message(x.sent.Messages[i-x.unsent()])
}

// unsent counts the messages that lead history and are not in the request: 1 if a reply is carried, else 0.
func (x *exchange) unsent() int { return len(x.history) - len(x.sent.Messages) }

// summarise describes a message, and adds it to the rows unless it is already in the journal.
func (x *exchange) summarise(kind, raw string, read func(string) trace.Message) summary {
	f := x.cache.fingerprint(kind, raw)
	s, ok := x.cache.get(f)
	if !ok {
		s, ok = x.fresh[f]
	}
	if ok {
		return s
	}
	m := read(raw)
	clean, sensitive := x.setup.Redactor.Message(m)
	s = summary{blob: x.rows.Add(trace.NewBlob(clean)), key: m.Key(), assistant: m.Role == trace.RoleAssistant,
		opensTurn: m.OpensTurn(), hasResult: m.Has(trace.PartToolResult), sensitive: sensitive, sender: strings.Clone(clean.Name)}
	if signature := m.Signature(); signature != "" {
		s.signature = trace.KeyOf(signature)
	}
	x.fresh[f] = s
	return s
}
