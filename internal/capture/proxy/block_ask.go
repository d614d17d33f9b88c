package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"whet/internal/capture/block"
	"whet/internal/trace"
	"whet/internal/wire"
)

var errNoMessage = errors.New("the request has no message to put a note beside")

// askAgain records a blocked answer, and returns the next. It returns nil if there is to be none, or none came.
// sent are the tool calls that the client has got so far.
func (b *blocking) askAgain(blocked wire.Reply, sent []trace.Part, streamed bool) *answer {
	x := b.x
	b.latest = func() wire.Reply { return blocked }
	if b.asks == block.MaxAsks || x.request.Context().Err() != nil {
		return nil
	}
	if err := b.rephrase(blocked.Echo(), sent); err != nil {
		x.log.Warn("cannot ask again after a block", "agent", x.agent, "reason", err)
		return nil
	}
	x.finishBlocked(blocked)
	x.nextCall(b.plain)
	b.asks, b.withheld = b.asks+1, nil

	var failure wire.Reply
	b.latest = func() wire.Reply { return failure }
	body := b.pinned
	if x.sent.Thread == "" { // else the provider took the amendment with the first ask
		body = x.amend(body)
	}
	resp, err := x.ask(body, true)
	if err != nil {
		if x.request.Context().Err() == nil {
			failure.Error = unreachable(x.route, x.request, err)
		}
		return nil
	}
	x.call.HTTPStatus, x.tier = resp.StatusCode, tierOf(resp.Header)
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

// rephrase makes the request the next ask. Models differ in which way mends more calls, so each gets a turn:
// first afresh with a note, and then shown the blocked call and the reason.
// None of it is pinned: the client gets no thinking that was signed with it, so no later request needs it.
func (b *blocking) rephrase(blocked trace.Message, sent []trace.Part) error {
	x := b.x
	if b.asks == 1 && x.sent.Thread == "" { // a conversation that the provider keeps cannot be asked afresh
		note, at := block.Note(b.messages, sent), x.noteAt()
		if at < 0 {
			return errNoMessage
		}
		plain, err := x.dialect.Attach(b.plain, at, note)
		if b.plain = plain.String(); err == nil {
			b.pinned, err = x.dialect.Attach(b.pinned.String(), at, note)
		}
		return err
	}
	results := slices.Repeat([]string{block.UnderWay}, len(wire.ToolCalls(blocked)))
	for _, w := range b.withheld {
		if results[w.nth] = block.Withheld; w.verdict.Blocked {
			results[w.nth] = block.Refusal(w.verdict.Messages())
		}
	}
	b.plain = x.dialect.Continue(b.plain, blocked, results)
	b.pinned = wire.Unchanged(x.dialect.Continue(b.pinned.String(), blocked, results))
	return nil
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
func (x *exchange) amend(body wire.Spliced) wire.Spliced {
	if s := x.carried; s != nil && s.amendment != nil && x.dialect == &wire.Responses {
		return wire.Unchanged(wire.Amend(body.String(), s.amendment.kept, s.amendment.delivered, trace.BlockedMark))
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
