package proxy

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/detect/check"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/stages"
	"whet/internal/whettest/strict"
)

// mending is a model that runs npm until it is told not to.
func mending(_ int, r whettest.Request) strict.Answer {
	if strings.Contains(r.Body, usePNPM) {
		return calling("", yarn)
	}
	return calling("One moment.", npm)
}

func TestAClientThatLeavesDuringTheSecondAskCancelsIt(t *testing.T) {
	asking := make(chan struct{})
	r := newBlockRig(t, "", func(n int, request whettest.Request) strict.Answer {
		if n == 2 {
			close(asking)
			<-t.Context().Done()
		}
		return mending(n, request)
	})
	stream := r.server.Open(rigChat, r.client(strict.Client{API: &strict.Chat, Stream: true}).Request("Install it."))
	<-asking
	fixture.Check(t, stream.Close())
	r.Want("SELECT group_concat(status || ' ' || ifnull(input_tokens, '?'), ', ' ORDER BY ord) FROM call",
		"ok 100, cancelled ?")
	r.Want(toolCallsInOrder, "npm install blocked")
	r.same("asks", fmt.Sprint(len(r.provider.Requests())), "2")
}

func TestBlockingNeedsNoStore(t *testing.T) {
	r := newBlockRig(t, "", mending)
	r.Update(func(*store.Tx) error {
		r.same("calls, while it is locked", r.client(strict.Client{API: &strict.Chat}).Next("Install it.").Commands(),
			"yarn install")
		return nil
	})
	fixture.Check(t, r.Store.Close())
	client := r.client(strict.Client{API: &strict.Chat, Headers: []string{"X-Whet-Conversation", "c1"}})
	r.same("calls, once it is gone", client.Next("Install it.").Commands(), "yarn install")
}

func TestACompressedReplyIsNoWayRound(t *testing.T) {
	r := newBlockRig(t, "", mending)
	r.target = whettest.NewUpstream(t, func(w http.ResponseWriter, request whettest.Request) {
		resp := whettest.At(t, r.provider.URL).Do("POST", request.Path, request.Body)
		w.Header().Set("Content-Type", resp.Header.Get("Content-Type"))
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		_, _ = io.WriteString(packed, resp.Body)
		_ = packed.Close()
	}).URL
	r.restart()
	for _, stream := range []bool{false, true} {
		client := r.client(strict.Client{API: &strict.Chat, Stream: stream,
			Headers: []string{"Accept-Encoding", "gzip"}})
		r.same("calls", client.Next("Install it.").Commands(), "yarn install")
	}
}

func TestWhatCannotBeCheckedPassesUnlessTheAgentFailsClosed(t *testing.T) {
	t.Parallel()
	for _, closed := range []bool{false, true} {
		t.Run(fmt.Sprint("closed: ", closed), func(t *testing.T) {
			r := newBlockRig(t, fmt.Sprint("checks_fail_closed: ", closed), strict.InTurn(calling("", readFile)))
			stages.AddBlock(t, r.Workspace, "read", "args.lines > 100", "Read less.")
			r.restart()
			got := r.client(strict.Client{API: &strict.Chat, Stream: true}).Next("Look.")
			if (got.Calls == nil) != closed || r.lost.Load() != int64(len(r.provider.Requests())) {
				t.Errorf("with %d failures counted, the client got %s", r.lost.Load(), got.Raw)
			}
			r.Want("SELECT count(*) FROM signals WHERE kind = 'breach'", "0")

			r.provider.Refused = func(string) {}
			for path, body := range map[string]string{
				rigChat: `{"messages":"none"}`, "/proxy/reed/local/v1/responses": `{"input":"Look.","background":true}`,
			} {
				before := r.lost.Load()
				refused := strings.Contains(r.post(path, body).Body, "checks_fail_closed")
				if refused != closed || r.lost.Load() == before {
					t.Errorf("%s: refused is %v, and %d failures were counted", body, refused, r.lost.Load()-before)
				}
			}
		})
	}
}

func TestACheckHoldsFromTheNextCallForItsAudienceAndArm(t *testing.T) {
	r := newBlockRig(t, "", mending)
	reload := func(edit func(*agent.State)) {
		setup := *r.proxy.setup.Load()
		setup.State = fixture.Must(agent.Load(t.Context(), r.Store, nil))(t)
		edit(setup.State)
		r.proxy.Update(&setup)
	}
	running := r.client(strict.Client{API: &strict.Chat, Headers: []string{"X-Whet-User", "ana"}})
	r.same("with the check", running.Next("Install it.").Commands(), "yarn install")
	stages.Decide(t, r.Workspace, change.Decision{Action: change.Revert, ID: r.check})
	reload(func(*agent.State) {})
	r.same("after its revert", running.Next("").Commands(), "npm install")

	text := check.Check{Tool: "*", Forbid: noNPM, Message: usePNPM, Mode: check.Block}.Text()
	stages.Approve(t, r.Workspace,
		stages.Propose(t, r.Workspace, trace.Change{Kind: trace.ChangeCheck, Text: text, Audience: "user:ana"}).ID)
	reload(func(*agent.State) {})
	r.same("in its audience", running.Next("").Commands(), "yarn install")
	r.same("outside it", r.client(strict.Client{API: &strict.Chat}).Next("Install it.").Commands(), "npm install")

	reload(func(s *agent.State) { s.Versions["reed"].Entries[1].Holdback = 0.5 })
	for i := range 30 {
		headers := []string{"X-Whet-User", "ana", "X-Whet-Conversation", fmt.Sprint("c", i)}
		r.client(strict.Client{API: &strict.Chat, Headers: headers}).Next("Install it.")
	}
	r.Want(`SELECT group_concat(seen, ', ') FROM (SELECT DISTINCT arm || ' ' || (SELECT max(blocked) FROM tool_calls t
		WHERE t.conversation_id = p.conversation_id) AS seen FROM pins p JOIN checks ON id = change_id ORDER BY 1)`,
		"held_back 0, treated 1")
}
