package proxy

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	"whet/internal/capture/block"
	"whet/internal/trace"
	"whet/internal/wire"
)

// blocking keeps the tool calls that breach a check from the client, and asks the model again. It stands between
// the upstream and the relay, which gets one reply. The exchange's call is always that of the latest ask.
type blocking struct {
	x      *exchange
	checks block.Checks
	// The latest ask, without the pin and with it.
	plain  string
	pinned wire.Spliced

	asks        int
	messages    []string // of every check that has blocked so far
	tool        string   // the latest that was blocked
	alternative int      // of the answer, the one that has that call
	// latest returns the model's own answer to the latest ask.
	latest func() wire.Reply
	// passed is an unstreamed answer that goes on as it came, and need not be read again.
	passed *wire.Reply
	// withheld are the tool calls of that answer which the client never gets.
	withheld []withheld
	// kept is the blocked answer that a provider with a memory has in place of the reply that was delivered.
	kept *trace.Message
}

// guard returns the reply that the client may have.
func (b *blocking) guard(resp *http.Response) *http.Response {
	b.asks, b.x.tier = 1, tierOf(resp.Header)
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
			b.passed = &reply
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
