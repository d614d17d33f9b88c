package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/whettest"
)

// bookingModel writes dates the wrong way until a tool complains.
func bookingModel(w http.ResponseWriter, r whettest.Request) {
	book := func(date string) string { return toolCall("book_table", `{"date":"`+date+`"}`) }
	reply := whettest.Say("assistant", "Done.")
	switch last := gjson.Get(r.Body, "messages.@reverse.0.content").Str; {
	case strings.HasPrefix(last, "Book"):
		reply = book("3/14")
	case strings.HasPrefix(last, "Error"):
		reply = book("2026-03-14")
	}
	_, _ = io.WriteString(w, whettest.ChatReply(reply))
}

// guest is a client that keeps its own history, and names no conversation.
type guest struct {
	t        *testing.T
	messages []string
}

func newGuest(t *testing.T) *guest {
	return &guest{t, []string{whettest.Say("system", "You book tables.")}}
}

func (g *guest) say(s *whettest.Server, text string) {
	g.t.Helper()
	for next := whettest.Say("user", text); ; {
		g.messages = append(g.messages, next)
		resp := s.Do("POST", "/proxy/host/local/v1/chat/completions", `{"model":"m","messages":[`+strings.Join(g.messages, ",")+`]}`)
		if resp.Status != http.StatusOK {
			g.t.Fatalf("status %d: %s", resp.Status, resp.Body)
		}
		reply := gjson.Get(resp.Body, "choices.0.message")
		g.messages = append(g.messages, reply.Raw)
		arguments, result := reply.Get("tool_calls.0.function.arguments").Str, "booked"
		if arguments == "" {
			return
		}
		if strings.Contains(arguments, "3/14") {
			result = fmt.Sprintf("Error: cannot parse date 3/14 for request %d", len(text))
		}
		next = `{"role":"tool","tool_call_id":"call_9","content":` + whettest.Quote(result) + `}`
	}
}

func TestLoopClosesThroughTheProxy(t *testing.T) {
	t.Parallel()
	w, upstream := whettest.New(t), whettest.NewUpstream(t, bookingModel)
	w.Config("agents:\n  host: {holdback: 0}\nupstreams: {local: " + upstream.URL + "}\n")
	server := w.Serve()
	system := func() string { return gjson.Get(upstream.Last().Body, "messages.0.content").Str }

	for _, party := range []string{"two", "three", "eleven"} {
		newGuest(t).say(server, "Book a table for "+party)
	}
	whettest.Eventually(t, "the server proposes a change", func() bool { return len(w.Rows("changes")) > 0 })
	w.Want("SELECT count(*) || ' ' || (SELECT count(*) FROM turns) || ' ' || (SELECT count(*) FROM calls) FROM conversations", "3 3 9")
	proposed := w.Rows("changes")[0]
	id, rule := proposed.Str("id"), proposed.Str("text")
	whettest.Contains(t, rule, "`book_table`", "cannot parse date", "`date` as YYYY-MM-DD")
	if strings.Contains(rule, "3/14") {
		t.Errorf("the rule holds one conversation's value: %s", rule)
	}

	early := newGuest(t)
	early.say(server, "Good morning")
	for _, r := range upstream.Requests() {
		if got := gjson.Get(r.Body, "messages.0.content").Str; got != "You book tables." {
			t.Fatalf("before approval the upstream got the system prompt %q", got)
		}
	}

	whettest.Contains(t, w.Run("changes", "approve", id), "has not reached host yet")
	var late *guest
	tries := 0
	fresh := func() string {
		tries++
		late = newGuest(t)
		late.say(server, fmt.Sprint("Hello number ", tries))
		return system()
	}
	whettest.Eventually(t, "a new conversation has the rule", func() bool { return strings.Contains(fresh(), rule) })
	pinned, running := system(), late

	server.Kill()
	server = w.Serve()
	early.say(server, "Are you open today?")
	if system() != "You book tables." {
		t.Errorf("a conversation from before the approval now has %q", system())
	}
	if behind := whettest.JSON[struct{ Agents []whettest.Row }](w, "status").Agents[0].Str("conversations_behind"); behind == "0" {
		t.Error("status counts no conversation as behind")
	}
	w.Run("changes", "revert", id)
	whettest.Eventually(t, "a new conversation is without the rule", func() bool { return fresh() == "You book tables." })
	running.say(server, "And tomorrow?")
	if system() != pinned {
		t.Errorf("after a restart and a revert, the running conversation has %q, want %q", system(), pinned)
	}
	server.Stop()
	w.Want("SELECT status || ' ' || (reached_at IS NOT NULL) FROM changes", "reverted 1")
	w.Want("SELECT count(*) FROM conversations", fmt.Sprint(4+tries))
	w.Want("SELECT status FROM patterns", "open")
}
