package proxy

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"whet/internal/capture/block"
	"whet/internal/trace"
	"whet/internal/wire"
)

// blocking keeps the tool calls that breach a check from the client, and asks the model again. It stands between
// the upstream and the relay, which gets one reply. The exchange's call is always that of the latest ask.
type blocking struct {
	x      *exchange
	checks block.Checks
	// The request as the client sent it, and with the pin applied.
	plain, pinned string

	asks        int
	messages    []string // of every check that has blocked so far
	tool        string   // the latest that was blocked
	alternative int      // of the answer, the one that has that call
	// latest returns the model's own answer to the latest ask.
	latest func() wire.Reply
	// withheld are the tool calls of that answer which the client never gets.
	withheld []withheld
	// kept is the blocked answer that a provider with a memory has in place of the reply that was delivered.
	kept *trace.Message
}

// guard returns the reply that the client may have.
func (b *blocking) guard(resp *http.Response) *http.Response {
	b.asks = 1
	first, err := open(resp)
	if err != nil {
		return b.unreadable(resp, err)
	}
	guarded := *resp
	guarded.Header = resp.Header.Clone()
	guarded.Header.Del("Content-Encoding")
	guarded.Header.Del("Content-Length")
	if first.streamed {
		guarded.Body, guarded.ContentLength = b.newStream(first), -1
		return &guarded
	}
	text, err := first.text()
	if err != nil {
		guarded.ContentLength = -1
		guarded.Body = readCloser{io.MultiReader(strings.NewReader(text), first, failing{err}), first}
		return b.unreadable(&guarded, err)
	}
	_ = first.Close()
	text = b.mend(text)
	guarded.Body, guarded.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
	guarded.Header.Set("Content-Length", strconv.Itoa(len(text)))
	return &guarded
}

// mend returns an unstreamed reply, or what takes its place.
func (b *blocking) mend(text string) string {
	var asks []string
	for {
		reader := b.x.dialect.NewReader()
		reader.Body(text)
		reply, blocked := b.judge(reader.Reply())
		b.latest, b.kept, asks = func() wire.Reply { return reply }, nil, append(asks, text)
		if !blocked && len(asks) == 1 {
			return text
		} else if !blocked {
			return b.x.dialect.JoinBodies(asks, "")
		}
		b.kept = &reply.Message
		next := b.askAgain(reply, nil, false)
		if next == nil {
			return b.x.dialect.JoinBodies(asks, b.notice())
		}
		var err error
		text, err = next.text()
		if _ = next.Close(); err != nil || !trace.ValidJSON(text) {
			b.latest = func() wire.Reply { return wire.Reply{} }
			return b.x.dialect.JoinBodies(asks, b.notice())
		}
	}
}

func (b *blocking) notice() string { return block.Notice(b.tool, b.messages) }

// askAgain records a blocked answer, and returns the next. It returns nil if there is to be none, or none came.
// sent are the tool calls that the client has got so far.
func (b *blocking) askAgain(blocked wire.Reply, sent []trace.Part, streamed bool) *answer {
	x := b.x
	b.latest = func() wire.Reply { return blocked }
	if b.asks == block.MaxAsks || x.request.Context().Err() != nil {
		return nil
	}
	body, seen, err := b.nextAsk(blocked.Message, sent)
	if err != nil {
		x.log.Warn("cannot ask again after a block", "agent", x.agent, "reason", err)
		return nil
	}
	x.finishBlocked(blocked)
	x.nextCall(seen)
	b.asks, b.withheld = b.asks+1, nil

	var failure wire.Reply
	b.latest = func() wire.Reply { return failure }
	resp, err := x.ask(body, true)
	if err != nil {
		if x.request.Context().Err() == nil {
			failure.Error = unreachable(x.route, x.request, err)
		}
		return nil
	}
	x.call.HTTPStatus = resp.StatusCode
	next, err := open(resp)
	if err == nil && resp.StatusCode == http.StatusOK && next.streamed == streamed {
		return next
	}
	defer func() { _ = resp.Body.Close() }()
	var text string
	if err == nil {
		text, _ = next.text() // the status says enough
	}
	failure.Error = cmp.Or(trace.Clip(strings.TrimSpace(text), 2000), resp.Status)
	return nil
}

// nextAsk returns the request that asks again, and the same without the pin, for the record.
// The note is never pinned: the client gets no thinking that was signed with it, so no later request needs it.
func (b *blocking) nextAsk(blocked trace.Message, sent []trace.Part) (body, seen string, err error) {
	x := b.x
	if x.sent.Thread != "" {
		refusal := block.Refusal(b.messages)
		return wire.AnswerCalls(b.pinned, blocked, refusal), wire.AnswerCalls(b.plain, blocked, refusal), nil
	}
	var again []trace.Part
	for _, w := range b.withheld {
		if b.asks > 1 && w.verdict.Blocked {
			again = append(again, blocked.Parts[w.part])
		}
	}
	note, at := block.Note(b.messages, again, sent), x.noteAt()
	if at < 0 {
		return "", "", errNoMessage
	}
	if seen, err = x.dialect.Attach(b.plain, at, note); err == nil {
		body, err = x.dialect.Attach(b.pinned, at, note)
	}
	return x.amend(body), seen, err
}

// noteAt returns the index of the sent message that takes the note: the user's latest, unless thinking has been
// signed since, which binds it. Then it is the newest that is not the model's.
func (x *exchange) noteAt() int {
	sent := x.history[x.unsent():]
	signed := func(s summary) bool { return s.signature != 0 }
	if at := sent.lastQuery(); at >= 0 && !slices.ContainsFunc(sent[at:], signed) {
		return at
	}
	at := len(sent) - 1
	for at >= 0 && sent[at].assistant {
		at--
	}
	return at
}

// amend tells a provider with a memory how the reply that it keeps differs from the one that the client got.
func (x *exchange) amend(body string) string {
	if s := x.carried; s != nil && s.amendment != nil && x.dialect == &wire.Responses {
		return wire.Amend(body, s.amendment.kept, s.amendment.delivered, trace.BlockedMark)
	}
	return body
}

// nextCall makes the exchange's call a new one, whose request is body.
func (x *exchange) nextCall(body string) {
	now, c := time.Now(), x.call
	x.started, x.rows, x.fresh = now, trace.Batch{}, map[fingerprint]summary{}
	x.call = trace.Call{ID: trace.NewID(), Agent: c.Agent, Source: c.Source, Dialect: c.Dialect, Model: x.sent.Model,
		StartedAt: now, Ord: max(now.UnixMicro(), c.Ord+1), Meta: c.Meta, Partial: c.Partial || x.sent.Thread != ""}
	asked, _ := x.dialect.Split(body) // it could be split before the note was added
	x.asked = slices.Clone(x.history[:x.unsent()])
	for _, raw := range asked.Messages {
		x.asked = append(x.asked, x.summarise(x.messageKind(), raw, x.readMessage))
	}
}
