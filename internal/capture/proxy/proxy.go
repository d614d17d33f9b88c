// Package proxy forwards an agent's calls to its provider, adds the pinned text and records them.
// Whatever fails on Whet's side, the call still goes through.
package proxy

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"whet/internal/agent"
	"whet/internal/config"
	"whet/internal/inflight"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/wire"
)

// Prefix starts the path of every proxied request.
const Prefix = "/proxy/"

// Setup is all that can change while the proxy runs. A request uses one Setup throughout.
type Setup struct {
	Config    *config.Config
	Upstreams map[string]*url.URL
	Redactor  *redact.Redactor
	State     *agent.State
	// Erasure changes when stored text has been erased, and with it what the proxy remembers having stored.
	Erasure int64
}

// Journal takes the rows of a call, and returns nil once they would survive the process.
type Journal interface {
	Append(*trace.Batch) error
}

// Proxy is the handler for Prefix.
type Proxy struct {
	setup     atomic.Pointer[Setup]
	seen      atomic.Pointer[messageCache]
	tracker   *tracker
	journal   Journal
	memory    *inflight.Budget
	transport *transport
	log       *slog.Logger
	lost      func(reason string)
	metrics   *metrics
	calls     atomic.Int64
	reading   atomic.Int64 // nanoseconds
	open      atomic.Int64 // calls under way
}

// New returns a proxy. It reads q for the conversations that it no longer has
// in memory, and tells lost of each call that it forwarded but could not record.
func New(setup *Setup, q store.Querier, journal Journal, log *slog.Logger, lost func(reason string)) *Proxy {
	p := &Proxy{tracker: newTracker(q, log), journal: journal, transport: newTransport(), log: log, lost: lost,
		memory: inflight.Process}
	p.metrics = newMetrics(&p.open)
	p.Update(setup)
	return p
}

// Update takes effect from the next request.
func (p *Proxy) Update(setup *Setup) {
	old := p.setup.Swap(setup)
	if old == nil || old.Config != setup.Config || old.Erasure != setup.Erasure {
		p.seen.Store(newMessageCache())
	}
	if old != nil && old.Erasure != setup.Erasure {
		p.tracker.forget()
	}
}

// Calls counts the calls so far.
func (p *Proxy) Calls() int64 { return p.calls.Load() }

// Reading returns the time spent so far on reading requests.
func (p *Proxy) Reading() time.Duration { return time.Duration(p.reading.Load()) }

// Open counts the calls that are under way, or have yet to be journalled.
func (p *Proxy) Open() int64 { return p.open.Load() }

// Close drops the idle connections to upstreams.
func (p *Proxy) Close() {
	p.transport.pooled.CloseIdleConnections()
	p.transport.chunked.CloseIdleConnections()
}

// route is where a request goes.
type route struct {
	agent, upstream string
	path            string // below the upstream's base URL
	target          *url.URL
	peer            config.Upstream
}

func (s *Setup) route(request *http.Request) (route, error) {
	u := request.URL
	parts := strings.SplitN(strings.TrimPrefix(u.EscapedPath(), Prefix), "/", 3)
	name, _ := url.PathUnescape(parts[0]) // EscapedPath is always valid
	r := route{agent: trace.AgentName(name)}
	if len(parts) < 2 || r.agent == "" {
		return r, fmt.Errorf("the path must be %sAGENT/UPSTREAM/…, such as %[1]sreed/openai/v1/chat/completions", Prefix)
	}
	r.upstream, _ = url.PathUnescape(parts[1])
	base, ok := s.Upstreams[r.upstream]
	if !ok {
		return r, fmt.Errorf("no upstream is named %q; there are %s; add one with --upstream NAME=URL or in whet.yaml",
			r.upstream, strings.Join(slices.Sorted(maps.Keys(s.Upstreams)), ", "))
	}
	var rest string
	if len(parts) == 3 {
		rest = "/" + parts[2]
	}
	// Codex sends a subscriber's calls to the same base URL, though only ChatGPT's backend takes that token.
	if base.Host == "api.openai.com" && request.Header["Chatgpt-Account-Id"] != nil && s.Upstreams["chatgpt"] != nil {
		r.upstream, base, rest = "chatgpt", s.Upstreams["chatgpt"], strings.TrimPrefix(rest, "/v1")
	}
	r.peer = s.Config.Upstreams[r.upstream]
	target := *base
	r.path, _ = url.PathUnescape(rest)
	target.Path = strings.TrimSuffix(base.Path, "/") + r.path
	target.RawPath = strings.TrimSuffix(base.EscapedPath(), "/") + rest
	target.RawQuery = strings.Trim(base.RawQuery+"&"+u.RawQuery, "&")
	r.target = &target
	return r, nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setup := p.setup.Load()
	route, err := setup.route(r)
	if err != nil {
		WriteError(w, http.StatusNotFound, err.Error())
		return
	}
	switch dialect := wire.For(route.target.Path); {
	case dialect == &wire.Responses && strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		WriteError(w, http.StatusUpgradeRequired, "calls over WebSocket cannot be recorded; send them over HTTP") // on which clients fall back
	case dialect != nil && r.Method == http.MethodPost:
		p.calls.Add(1)
		p.open.Add(1)
		defer p.open.Add(-1)
		p.serveCall(w, r, setup, route, dialect)
	default:
		p.passUnread(w, r, setup, route)
	}
}

// WriteError answers in a shape that the providers' clients all read as an error.
func WriteError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, errorBody(message)) // the client may have left
}

func errorBody(message string) string {
	quoted, _ := json.Marshal("whet: " + message) // a string always encodes
	return fmt.Sprintf(`{"type":"error","error":{"type":"whet_error","message":%s},"message":%[1]s}`+"\n", quoted)
}
