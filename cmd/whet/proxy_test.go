package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/whettest"
)

// rig is a server in front of a scripted upstream.
type rig struct {
	*whettest.Whet
	t        *testing.T
	server   *whettest.Server
	upstream *whettest.Upstream
}

const (
	rigChat     = "/proxy/reed/local/v1/chat/completions"
	rigMessages = "/proxy/reed/local/v1/messages"
	rigRule     = "Quote prices in euros."
)

// newRig gives the agent reed its settings and its rules before the server starts.
func newRig(t *testing.T, settings string, script func(http.ResponseWriter, whettest.Request), rules ...string) *rig {
	t.Parallel()
	r := &rig{Whet: whettest.New(t), t: t, upstream: whettest.NewUpstream(t, script)}
	r.Config("agents: {reed: {" + settings + "}}\nupstreams: {local: " + r.upstream.URL + "}\n")
	for _, rule := range rules {
		r.Run("rules", "add", "--agent", "reed", rule)
	}
	r.server = r.Serve()
	return r
}

func (r *rig) restart() {
	r.server.Kill()
	r.server = r.Serve()
}

func (r *rig) post(path, body string, headers ...string) whettest.Response {
	r.t.Helper()
	return r.server.Do("POST", path, body, headers...)
}

// sent reads from the last request that the upstream got.
func (r *rig) sent(path string) gjson.Result { return gjson.Get(r.upstream.Last().Body, path) }

// open starts a call, and returns its reply unread.
func (r *rig) open(path, body string) (*bufio.Reader, io.Closer) {
	r.t.Helper()
	resp, err := http.Post(r.server.URL+path, "application/json", strings.NewReader(body)) //nolint:bodyclose // when the test ends
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = resp.Body.Close() })
	return bufio.NewReader(resp.Body), resp.Body
}

func (r *rig) readUntil(reply *bufio.Reader, text string) (all string) {
	r.t.Helper()
	for !strings.Contains(all, text) {
		line, err := reply.ReadString('\n')
		all += line
		if err != nil {
			r.t.Fatalf("%v before %q, after %q", err, text, all)
		}
	}
	return all
}

func (r *rig) same(what, got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s\n got: %.600s\nwant: %.600s", what, got, want)
	}
}

// asking returns a request with messages in turn from the user and the assistant.
func asking(texts ...string) string {
	messages := make([]string, len(texts))
	for i, text := range texts {
		messages[i] = whettest.Say([]string{"user", "assistant"}[i%2], text)
	}
	return `{"model":"m","messages":[` + strings.Join(messages, ",") + `]}`
}

func streaming(text string) func(http.ResponseWriter, whettest.Request) {
	return func(w http.ResponseWriter, _ whettest.Request) { sendEvents(w, text) }
}

func sendEvents(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	trickle(w, text, func() int { return len(text) })
}

func chatDeltas(texts ...string) (events string) {
	for _, text := range texts {
		events += `data: {"id":"c1","choices":[{"index":0,"delta":{"content":` + whettest.Quote(text) + `}}]}` + "\n\n"
	}
	return events
}

const chatEnd = `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}` + "\n\n" +
	`data: {"choices":[],"usage":{"prompt_tokens":52,"completion_tokens":7}}` + "\n\ndata: [DONE]\n\n"

func anthropicEvents(documents ...string) (events string) {
	for _, doc := range documents {
		events += fmt.Sprintf("event: %s\ndata: %s\n\n", gjson.Get(doc, "type").Str, doc)
	}
	return events
}

var anthropicOpening = anthropicEvents(`{"type":"message_start","message":{"id":"m1","content":[],"usage":{"input_tokens":310,"output_tokens":1}}}`,
	`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"The ferry"}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" leaves"}}`)
