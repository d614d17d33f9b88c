package proxy

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"whet/internal/capture/block"
	"whet/internal/inflight"
	"whet/internal/trace"
	"whet/internal/wire"
)

// maxBody is the most of a request or an unstreamed reply that is read. Larger ones pass unrecorded.
const maxBody = 128 << 20

// maxRequest is lower than maxBody unless there is memory for that.
func (p *Proxy) maxRequest() int64 { return min(maxBody, p.memory.Largest()) }

// roomWait is how long a request waits for room in memory, before it passes unread.
const roomWait = time.Second

var forwardedHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}

// passUnread forwards a request that no dialect reads, and counts it if it is known to be a model call.
func (p *Proxy) passUnread(w http.ResponseWriter, r *http.Request, setup *Setup, route route) {
	socket := strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
	if unread, ok := wire.UnreadAt(route.target.Path, socket); ok && (socket || r.Method == http.MethodPost) {
		reason := "the route " + unread.Route + " is not read"
		if unread.Acts {
			x := &exchange{Proxy: p, setup: setup, route: route, settings: setup.Config.Agent(route.agent)}
			if refusal := x.cannotCheck(block.For(setup.State, x.conversation()), errors.New(reason)); refusal != "" {
				WriteError(w, http.StatusBadRequest, refusal)
				return
			}
		}
		p.lost(reason)
	}
	p.passThrough(w, r, route)
}

// passThrough forwards a request as it is.
func (p *Proxy) passThrough(w http.ResponseWriter, r *http.Request, route route) {
	reverse := httputil.ReverseProxy{
		Transport:     p.transport.to(route),
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(p.log.Handler(), slog.LevelDebug),
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out.URL, pr.Out.Host = route.target, ""
			for _, name := range forwardedHeaders { // which ReverseProxy removes
				if values, ok := pr.In.Header[name]; ok {
					pr.Out.Header[name] = values
				}
			}
			dropOwnHeaders(pr.Out.Header)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			WriteError(w, http.StatusBadGateway, unreachable(route, r, err))
		},
	}
	// Or the server closes the request's body when the reply starts, and if that is still being sent, the reply breaks off.
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 needs no asking
	reverse.ServeHTTP(w, r)
}

func unreachable(route route, r *http.Request, err error) string {
	if quoted, ok := errors.AsType[*url.Error](err); ok { // it quotes the query, and so the key
		err = quoted.Err
	}
	return scrub(fmt.Sprintf("cannot reach upstream %s at %s: %v", route.upstream, route.target.Host, err), r)
}

const errTooLarge = inflight.TooLarge(maxBody)

func tooLarge(err error) bool { return errors.As(err, new(inflight.TooLarge)) }

// lossOf says why a request was not recorded, in words that hold nothing of it.
func lossOf(err error) string {
	if errors.Is(err, errTooLarge) || trace.OverLimit(err) {
		return "request " + err.Error()
	}
	if tooLarge(err) {
		return "request " + err.Error() + "; raise `memory` in whet.yaml"
	}
	if errors.Is(err, inflight.ErrNoRoom) {
		return "no room for the request; raise `memory` in whet.yaml"
	}
	if errors.Is(err, wire.ErrOtherModel) {
		return "Bedrock's " + err.Error()
	}
	return "unreadable request"
}

// serveCall forwards a model call and records it.
func (p *Proxy) serveCall(w http.ResponseWriter, r *http.Request, setup *Setup, route route, dialect *wire.Dialect) {
	claim := p.memory.Claim(roomWait)
	defer claim.Release()
	x := &exchange{Proxy: p, setup: setup, dialect: dialect, request: r, route: route,
		settings: setup.Config.Agent(route.agent)}
	var body wire.Spliced
	var changed bool
	raw, err := claim.Read(r.Context(), r.Body, r.ContentLength, p.maxRequest())
	if x.started = time.Now(); err == nil {
		body, changed, err = x.prepare(raw, claim)
	} else if !tooLarge(err) && !errors.Is(err, inflight.ErrNoRoom) {
		WriteError(w, http.StatusBadRequest, "the request broke off: "+err.Error())
		return
	}
	if refusal := x.refusal(err); refusal != "" && errors.Is(err, inflight.ErrNoRoom) {
		WriteError(w, http.StatusServiceUnavailable, refusal) // which clients try again
		return
	} else if refusal != "" {
		WriteError(w, http.StatusBadRequest, refusal)
		return
	}
	if err != nil {
		claim.Keep(int64(len(raw)))
		p.log.Warn("a call passes unrecorded", "agent", route.agent, "reason", err)
		p.lost(lossOf(err))
		r.Body = io.NopCloser(io.MultiReader(strings.NewReader(raw), r.Body))
		p.passThrough(w, r, route)
		return
	}
	took := time.Since(x.started)
	p.reading.Add(int64(took))
	x.metrics.added.Observe(took.Seconds())
	w.Header().Set("X-Whet-Call", x.call.ID)
	resp, err := x.ask(body, changed)
	switch {
	case err != nil && r.Context().Err() != nil:
		x.finish(wire.Reply{}, trace.CallCancelled)
	case err != nil:
		message := unreachable(route, r, err)
		x.finish(wire.Reply{Error: message}, trace.CallError)
		WriteError(w, http.StatusBadGateway, message)
	default:
		if x.blocking != nil && resp.StatusCode == http.StatusOK {
			x.call.HTTPStatus = resp.StatusCode
			resp = x.blocking.guard(resp)
		}
		defer func() { _ = resp.Body.Close() }()
		x.relay(w, resp)
	}
}

// refusal says why a request is not sent on, or is "". err is why it could not be read, if so.
func (x *exchange) refusal(err error) string {
	switch {
	case err != nil:
		return x.cannotCheck(block.For(x.setup.State, x.conversation()), errors.New(lossOf(err)))
	case x.blocking != nil && x.sent.Deferred:
		return x.cannotCheck(x.blocking.checks, errDeferred)
	}
	return ""
}

// ask sends a request to the upstream. changed means that body is not the client's, and so is not encoded.
func (x *exchange) ask(body wire.Spliced, changed bool) (*http.Response, error) {
	r := x.request
	out := (&http.Request{Method: r.Method, URL: x.target, Header: make(http.Header, len(r.Header)),
		ContentLength: int64(body.Len()),
		GetBody:       func() (io.ReadCloser, error) { return io.NopCloser(body.Reader()), nil },
	}).WithContext(r.Context())
	out.Body, _ = out.GetBody()
	copyHeaders(out.Header, r.Header)
	dropOwnHeaders(out.Header)
	if changed {
		out.Header.Del("Content-Encoding")
	}
	if x.filter.Edits() && !x.sent.Structured || x.blocking != nil {
		out.Header.Set("Accept-Encoding", "identity")
	}
	if x.asked != nil { // or the provider would give the blocked answer again
		out.Header.Del("Idempotency-Key")
	}
	return x.transport.to(x.route).RoundTrip(out)
}
