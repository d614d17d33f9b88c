package proxy

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/agent"
	"whet/internal/capture/journal"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/stages"
)

// rig is a proxy with a real journal and store, in front of a scripted upstream.
type rig struct {
	*fixture.Workspace
	t        *testing.T
	upstream *whettest.Upstream
	// target is where calls go, from the next restart.
	target string
	proxy  *Proxy
	server *whettest.Server
	writer atomic.Pointer[journal.Writer]
	lost   atomic.Int64
}

const (
	rigChat     = "/proxy/reed/local/v1/chat/completions"
	rigMessages = "/proxy/reed/local/v1/messages"
	rigRule     = "Quote prices in euros."
)

// newRig gives the agent reed its settings and its rules before the proxy starts.
func newRig(t *testing.T, settings string, script func(http.ResponseWriter, whettest.Request), rules ...string) *rig {
	t.Parallel()
	r := &rig{Workspace: fixture.New(t, "agents: {reed: {"+settings+"}}"), t: t}
	r.upstream = whettest.NewUpstream(t, script)
	r.target = r.upstream.URL
	stages.AddRules(t, r.Workspace, rules...)
	t.Cleanup(func() { _ = r.writer.Load().Close() })
	r.restart()
	return r
}

// restart replaces the proxy by one that knows only what is stored.
func (r *rig) restart() {
	r.t.Helper()
	r.drain()
	setup := &Setup{Config: r.Config, Redactor: r.Redactor,
		Upstreams: map[string]*url.URL{"local": fixture.Must(url.Parse(r.target))(r.t)},
		State:     fixture.Must(agent.Load(r.t.Context(), r.Store, nil))(r.t)}
	r.proxy = New(setup, r.Store, r, slog.New(slog.DiscardHandler), func(string) { r.lost.Add(1) })
	r.t.Cleanup(r.proxy.Close)
	r.server = whettest.Local(r.t, r.proxy)
}

// drain stores every call so far, once it has ended.
func (r *rig) drain() {
	r.t.Helper()
	whettest.Eventually(r.t, "the calls end", func() bool { return r.proxy == nil || r.proxy.Open() == 0 })
	// On a busy machine a reply may stop waiting for its record, and only closing the writer waits for that.
	if old := r.writer.Swap(journal.NewWriter(r.Dir.Journal(), func(_ int, err error) { r.t.Error(err) })); old != nil {
		fixture.Check(r.t, old.Close())
	}
	fixture.Check(r.t, journal.Drain(r.t.Context(), r.Dir, r.Store))
}

// Append makes the rig the proxy's Journal.
func (r *rig) Append(b *trace.Batch) error { return r.writer.Load().Append(b) }

func (r *rig) Want(query, want string) {
	r.t.Helper()
	r.drain()
	r.Workspace.Want(query, want)
}

func (r *rig) post(path, body string, headers ...string) whettest.Response {
	r.t.Helper()
	return r.server.Do("POST", path, body, headers...)
}

// sent reads from the last request that the upstream got.
func (r *rig) sent(path string) gjson.Result { return gjson.Get(r.upstream.Last().Body, path) }

func (r *rig) same(what, got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s\n got: %.600s\nwant: %.600s", what, got, want)
	}
}

// inEachRelay runs a test with replies passed as they are, and through the filter.
func inEachRelay(t *testing.T, test func(t *testing.T, settings string)) {
	t.Parallel()
	for _, mode := range []string{"watch", "strip"} {
		t.Run(mode, func(t *testing.T) { test(t, "filter: "+mode) })
	}
}

func anthropicEvents(documents ...string) (events string) {
	for _, doc := range documents {
		events += fmt.Sprintf("event: %s\ndata: %s\n\n", gjson.Get(doc, "type").Str, doc)
	}
	return events
}

var anthropicOpening = anthropicEvents(
	`{"type":"message_start","message":{"id":"m1","content":[],"usage":{"input_tokens":310,"output_tokens":1}}}`,
	`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"The ferry"}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" leaves"}}`)
