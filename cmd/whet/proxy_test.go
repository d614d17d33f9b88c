package main

import (
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/store"
	"whet/internal/trace"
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

func (r *rig) same(what, got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s\n got: %.600s\nwant: %.600s", what, got, want)
	}
}

func TestAnInsertionStaysOnItsMessage(t *testing.T) {
	r := newRig(t, "holdback: 0", saying("Aye."))
	id := propose(t, r.Whet,
		trace.Change{Agent: "reed", Kind: trace.ChangeNudge, Text: "Check the tide.", Author: "test",
			Audience: trace.Everyone, Trigger: trace.Trigger{On: trace.OnQuery, Words: []string{"sail"}}})
	r.Run("changes", "approve", id)
	r.restart()
	r.post(rigChat, whettest.Asking("Hi"))
	r.post(rigChat, whettest.Asking("Hi", "Aye.", "Can we sail?"))
	const want = `["Hi","Aye.","Can we sail?\n\n[Note from the operator] Check the tide."`
	r.same("when it fires", r.sent("messages.#.content").Raw, want+"]")
	r.restart()
	r.post(rigChat, whettest.Asking("Hi", "Aye.", "Can we sail?", "Aye.", "Then sail"))
	r.same("afterwards", r.sent("messages.#.content").Raw, want+`,"Aye.","Then sail"]`)
	r.Want("SELECT count(*) FROM conversations", "1")
}

func TestErasedTextIsStoredAgain(t *testing.T) {
	r := newRig(t, "", saying("Aye."))
	r.post(rigChat, whettest.Asking("Hi"))
	updateStore(t, r.Whet, func(tx *store.Tx) error {
		if err := tx.Run(t.Context(), "DELETE FROM blobs"); err != nil {
			return err
		}
		return tx.NoteErasure(t.Context())
	})
	whettest.Eventually(t, "the query is stored again", func() bool {
		r.post(rigChat, whettest.Asking("Hi"))
		return r.Value("SELECT max(query) FROM turns") == "Hi"
	})
}
