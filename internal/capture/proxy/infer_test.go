package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/store"
	"whet/internal/whettest"
	"whet/internal/whettest/stages"
)

// mixedConversations counts the conversations that hold the words of more than one person.
// Each signs with a capital and a colon.
const mixedConversations = `SELECT count(*) FROM (SELECT 1 FROM turns WHERE query LIKE '_:%'
	GROUP BY conversation_id HAVING count(DISTINCT substr(query, 1, 1)) > 1)`

func TestStrangersAreNeverMerged(t *testing.T) {
	r := newRig(t, "", whettest.Saying("Hello!"), rigRule)
	for range 3 { // all at once
		r.post(rigChat, whettest.Asking("hi"))
	}
	for _, who := range "ABC" {
		r.post(rigChat, whettest.Asking("hi", "Hello!", string(who)+": help"))
		whettest.Contains(t, r.sent("messages.0.content").Str, rigRule)
		r.post(rigChat, whettest.Asking("hi", "Hello!", string(who)+": help", "Hello!", string(who)+": more"))
	}
	r.post(rigChat, whettest.Asking("stock opening"))
	for _, who := range "DE" { // their app replays one exchange
		r.post(rigChat, whettest.Asking("stock opening", "Hello!", string(who)+": help"))
	}
	r.post(rigChat, whettest.Asking("F: help"))
	r.post(rigChat, whettest.Asking("F: help", "Hello!", "thanks"))
	r.restart()
	r.post(rigChat, whettest.Asking("thanks"))
	r.post(rigChat, whettest.Asking("thanks", "Hello!", "F: a window of three"))
	r.post(rigChat, whettest.Asking("thanks", "Hello!", "G: help"))
	r.Want(mixedConversations, "0")
	r.Want("SELECT count(DISTINCT conversation_id) FROM turns WHERE query LIKE 'A:%'", "1")
}

func TestARollingWindowIsOneConversation(t *testing.T) {
	r := newRig(t, "", func(w http.ResponseWriter, r whettest.Request) {
		whettest.Saying("Re "+gjson.Get(r.Body, "messages.@reverse.0.content").Str)(w, r)
	})
	windows := map[string]func([]string) []string{
		"A": func(all []string) []string { return all[max(0, len(all)-3):] },
		"B": func(all []string) []string { return all[max(0, len(all)-13):] },
		// This one keeps its first message.
		"C": func(all []string) []string { return append(all[:1:1], all[max(1, len(all)-6):]...) },
	}
	histories := map[string][]string{}
	for i := range 12 {
		for who, window := range windows {
			query := fmt.Sprint(who, ": ", i)
			r.post(rigChat, whettest.Asking(window(append(histories[who], query))...))
			histories[who] = append(histories[who], query, "Re "+query)
		}
		if i == 8 {
			r.restart()
		}
	}
	r.Want("SELECT count(*) || ' ' || (SELECT count(*) FROM turns) FROM conversations", "3 36")
}

func TestGroupChatSenders(t *testing.T) {
	r := newRig(t, `sender_prefix: '\[(\w+)\] '`, whettest.Saying("Aye."))
	r.post(rigChat, whettest.Asking("[ann] Hi"))
	r.post(rigChat, whettest.Asking("[ann] Hi", "Aye.", "[bo] Ale, please"))
	r.post(rigChat, strings.Replace(whettest.Asking("[ann] Hi", "Aye.", "[bo] Ale, please", "Aye.", "Me too"),
		`"content":"Me`, `"name":"cy","content":"Me`, 1))
	r.Want("SELECT group_concat(user ORDER BY user) || count(DISTINCT conversation_id) FROM turns", "ann,bo,cy1")
}

func TestResponsesFollowTheirPreviousResponse(t *testing.T) {
	var count atomic.Int64
	r := newRig(t, "", func(w http.ResponseWriter, r whettest.Request) {
		output := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Noon."}]}`
		if strings.Contains(r.Body, "When") {
			output = `{"type":"reasoning","summary":[]},{"type":"function_call","call_id":"t1","name":"timetable",` +
				`"arguments":"{}"}`
		}
		_, _ = fmt.Fprintf(w, `{"id":"resp_%d","status":"completed","output":[%s]}`, count.Add(1), output)
	}, rigRule)
	const path = "/proxy/reed/local/v1/responses"
	r.post(path, `{"input":"When?"}`)
	pinned := r.sent("instructions").Str
	whettest.Contains(t, pinned, rigRule)
	stages.AddRules(t, r.Workspace, "Name the pier.")
	r.restart()
	r.post(path, `{"previous_response_id":"resp_1","input":[{"type":"function_call_output","call_id":"t1",`+
		`"output":"12:00"}]}`)
	last := r.post(path, `{"previous_response_id":"resp_2","input":"Thanks"}`).Header.Get("X-Whet-Call")
	r.same("instructions", r.sent("instructions").Str, pinned)
	r.Want("SELECT count(*) || ' ' || (SELECT count(*) FROM turns) || ' ' || (SELECT group_concat(name || result) "+
		"FROM tool_calls) FROM conversations", "1 2 timetable12:00")

	st := r.Store
	calls, err := store.Calls(t.Context(), st, store.CallFilter{IDs: []string{last}})
	if err != nil || len(calls) != 1 || calls[0].Partial {
		t.Fatal(calls, err)
	}
	input, err := store.InputOf(t.Context(), st, calls[0])
	var seen []string
	for _, m := range input.Messages {
		seen = append(seen, string(m.Role)+" "+m.Parts[len(m.Parts)-1].Text)
	}
	r.same("what the model saw", fmt.Sprint(seen, err),
		"[user When? assistant {} tool 12:00 assistant Noon. user Thanks] <nil>")
}

func TestToolLoopsInGeminiAndOllama(t *testing.T) {
	const (
		geminiCall = `{"role":"model","parts":[{"functionCall":{"name":"tide","args":{"at":1}}}]}`
		ollamaCall = `{"role":"assistant","content":"","tool_calls":[{"function":{"name":"tide",` +
			`"arguments":{"at":1}}}]}`
	)
	r := newRig(t, "", func(w http.ResponseWriter, _ whettest.Request) {
		_, _ = io.WriteString(w,
			`{"candidates":[{"content":`+geminiCall+`,"finishReason":"STOP"}],"message":`+ollamaCall+`,"done":true}`)
	}, rigRule)
	for path, parts := range map[string][]string{
		"/v1beta/models/m:generateContent": {`{"contents":[{"role":"user","parts":[{"text":"Tide?"}]}`,
			strings.Replace(geminiCall, `"name"`, `"id":"own","name"`, 1),
			`{"role":"user","parts":[{"functionResponse":{"id":"own","name":"tide","response":{"error":"no data"}}}]}`},
		"/api/chat": {`{"messages":[{"role":"user","content":"The tide?"}`, ollamaCall,
			`{"role":"tool","tool_name":"tide","content":"Error: no data"}`},
	} {
		r.post("/proxy/reed/local"+path, parts[0]+"]}")
		r.post("/proxy/reed/local"+path, strings.Join(parts, ",")+"]}")
		whettest.Contains(t, r.upstream.Last().Body, rigRule)
	}
	r.Want("SELECT count(*) || ' ' || (SELECT count(*) FROM turns) || ' ' || (SELECT sum(is_error) "+
		"FROM tool_calls) FROM conversations", "2 2 2")

	cached := `{"cachedContent":"cachedContents/1","contents":[{"parts":[{"text":"Hi"}]}]}`
	r.post("/proxy/reed/local/v1beta/models/m:generateContent", cached)
	r.same("a request with cached content", r.upstream.Last().Body, cached)
	r.Want("SELECT count(*) FROM pins WHERE arm = 'treated'", "2")
}
