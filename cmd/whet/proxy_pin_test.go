package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest"
)

func signedReply(signature string) string {
	return `[{"type":"thinking","thinking":"Hm.","signature":"` + signature + `"},{"type":"text","text":"Ten."}]`
}

func TestSignedThinkingKeepsItsSystemText(t *testing.T) {
	r := newRig(t, "pin: turn", func(w http.ResponseWriter, _ whettest.Request) {
		_, _ = io.WriteString(w, `{"id":"m1","content":`+signedReply("sig1")+`,"stop_reason":"end_turn"}`)
	}, rigRule)
	ask := func(messages ...string) string {
		r.post(rigMessages, `{"system":"You sell tickets.","messages":[`+strings.Join(messages, ",")+`]}`)
		return r.sent("system").Raw
	}
	opening := whettest.Say("user", "Price?")
	echo := `{"role":"assistant","content":` + signedReply("sig1") + `}`
	next := whettest.Say("user", "And back?")
	first := ask(opening)
	whettest.Contains(t, first, rigRule)
	r.Run("rules", "add", "--agent", "reed", "Name the pier.")
	r.restart()
	r.same("turn 2", ask(opening, echo, next), first)
	whettest.Contains(t, ask(whettest.Say("user", "Hello")), rigRule, "Name the pier.")
	r.same("first seen with signed thinking", ask(opening, strings.Replace(echo, "sig1", "other", 1), next), `"You sell tickets."`)
}

func TestAddedTextIsStableAndFollowsTheCallers(t *testing.T) {
	r := newRig(t, "", saying("Aye."), rigRule, "Name the pier.", "Be brief.")
	developer := `{"messages":[{"role":"developer","content":[{"type":"text","text":"You sell seeds."}]},{"role":"user","content":"%d"}]}`
	r.post(rigChat, fmt.Sprintf(developer, 1))
	first := r.sent("messages.0").Raw
	r.same("the messages", r.sent("[messages.#.role,messages.0.content.0.text]").Raw, `[["developer","user"],"You sell seeds."]`)
	r.same("the added text", r.sent("messages.0.content.1.text").Str, "## Rules\n\n- "+rigRule+"\n- Name the pier.\n- Be brief.")
	r.Run("cycle")
	r.restart()
	r.post(rigChat, fmt.Sprintf(developer, 2))
	r.same("a later conversation", r.sent("messages.0").Raw, first)
	r.Want("SELECT group_concat(DISTINCT system_prompt) FROM calls", "You sell seeds.")
}

func TestSystemBlocksKeepTheirPlaces(t *testing.T) {
	r := newRig(t, "", saying("Aye."), rigRule)
	for i := range 2 {
		blocks := fmt.Sprintf(`[{"type":"text","text":"x-anthropic-billing-header: cch=%d"},{"type":"text","text":"You plan bus routes."},`+
			`{"type":"text","text":"Timetable","cache_control":{"type":"ephemeral"}}`, i)
		r.post(rigMessages+"?beta=true", `{"system":`+blocks+`],"messages":[{"role":"user","content":"Hi"}]}`)
		r.same("system", r.sent("system").Raw, blocks+`,{"type":"text","text":"## Rules\n\n- `+rigRule+`"}]`)
	}
	r.Want("SELECT count(DISTINCT agent || system_prompt) FROM calls", "1")
}

func TestAnInsertionStaysOnItsMessage(t *testing.T) {
	r := newRig(t, "holdback: 0", saying("Aye."))
	id := propose(t, r.Whet, trace.Change{Agent: "reed", Kind: trace.ChangeNudge, Text: "Check the tide.", Author: "test",
		Audience: trace.Everyone, Trigger: trace.Trigger{On: trace.OnQuery, Words: []string{"sail"}}})
	r.Run("changes", "approve", id)
	r.restart()
	r.post(rigChat, asking("Hi"))
	r.post(rigChat, asking("Hi", "Aye.", "Can we sail?"))
	const want = `["Hi","Aye.","Can we sail?\n\n[Note from the operator] Check the tide."`
	r.same("when it fires", r.sent("messages.#.content").Raw, want+"]")
	r.restart()
	r.post(rigChat, asking("Hi", "Aye.", "Can we sail?", "Aye.", "Then sail"))
	r.same("afterwards", r.sent("messages.#.content").Raw, want+`,"Aye.","Then sail"]`)
	r.Want("SELECT count(*) FROM conversations", "1")
}

// mixedConversations counts the conversations that hold the words of more than one person. Each signs with a capital and a colon.
const mixedConversations = `SELECT count(*) FROM (SELECT 1 FROM turns WHERE query LIKE '_:%'
	GROUP BY conversation_id HAVING count(DISTINCT substr(query, 1, 1)) > 1)`

func TestStrangersAreNeverMerged(t *testing.T) {
	r := newRig(t, "", saying("Hello!"), rigRule)
	for range 3 { // all at once
		r.post(rigChat, asking("hi"))
	}
	for _, who := range "ABC" {
		r.post(rigChat, asking("hi", "Hello!", string(who)+": help"))
		whettest.Contains(t, r.sent("messages.0.content").Str, rigRule)
		r.post(rigChat, asking("hi", "Hello!", string(who)+": help", "Hello!", string(who)+": more"))
	}
	r.post(rigChat, asking("stock opening"))
	for _, who := range "DE" { // their app replays one exchange
		r.post(rigChat, asking("stock opening", "Hello!", string(who)+": help"))
	}
	r.post(rigChat, asking("F: help"))
	r.post(rigChat, asking("F: help", "Hello!", "thanks"))
	r.restart()
	r.post(rigChat, asking("thanks"))
	r.post(rigChat, asking("thanks", "Hello!", "F: a window of three"))
	r.post(rigChat, asking("thanks", "Hello!", "G: help"))
	r.Want(mixedConversations, "0")
	r.Want("SELECT count(DISTINCT conversation_id) FROM turns WHERE query LIKE 'A:%'", "1")
}

func TestARollingWindowIsOneConversation(t *testing.T) {
	r := newRig(t, "", func(w http.ResponseWriter, r whettest.Request) {
		saying("Re "+gjson.Get(r.Body, "messages.@reverse.0.content").Str)(w, r)
	})
	windows := map[string]func([]string) []string{
		"A": func(all []string) []string { return all[max(0, len(all)-3):] },
		"B": func(all []string) []string { return all[max(0, len(all)-13):] },
		"C": func(all []string) []string { return append(all[:1:1], all[max(1, len(all)-6):]...) }, // keeps its first message
	}
	histories := map[string][]string{}
	for i := range 12 {
		for who, window := range windows {
			query := fmt.Sprint(who, ": ", i)
			r.post(rigChat, asking(window(append(histories[who], query))...))
			histories[who] = append(histories[who], query, "Re "+query)
		}
		if i == 8 {
			r.restart()
		}
	}
	r.Want("SELECT count(*) || ' ' || (SELECT count(*) FROM turns) FROM conversations", "3 36")
}

func TestGroupChatSenders(t *testing.T) {
	r := newRig(t, `sender_prefix: '\[(\w+)\] '`, saying("Aye."))
	r.post(rigChat, asking("[ann] Hi"))
	r.post(rigChat, asking("[ann] Hi", "Aye.", "[bo] Ale, please"))
	r.post(rigChat, strings.Replace(asking("[ann] Hi", "Aye.", "[bo] Ale, please", "Aye.", "Me too"), `"content":"Me`, `"name":"cy","content":"Me`, 1))
	r.Want("SELECT group_concat(user ORDER BY user) || count(DISTINCT conversation_id) FROM turns", "ann,bo,cy1")
}

func TestResponsesFollowTheirPreviousResponse(t *testing.T) {
	var count atomic.Int64
	r := newRig(t, "", func(w http.ResponseWriter, r whettest.Request) {
		output := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Noon."}]}`
		if strings.Contains(r.Body, "When") {
			output = `{"type":"reasoning","summary":[]},{"type":"function_call","call_id":"t1","name":"timetable","arguments":"{}"}`
		}
		_, _ = fmt.Fprintf(w, `{"id":"resp_%d","status":"completed","output":[%s]}`, count.Add(1), output)
	}, rigRule)
	const path = "/proxy/reed/local/v1/responses"
	r.post(path, `{"input":"When?"}`)
	pinned := r.sent("instructions").Str
	whettest.Contains(t, pinned, rigRule)
	r.Run("rules", "add", "--agent", "reed", "Name the pier.")
	r.restart()
	r.post(path, `{"previous_response_id":"resp_1","input":[{"type":"function_call_output","call_id":"t1","output":"12:00"}]}`)
	last := r.post(path, `{"previous_response_id":"resp_2","input":"Thanks"}`).Header.Get("X-Whet-Call")
	r.same("instructions", r.sent("instructions").Str, pinned)
	r.Want("SELECT count(*) || ' ' || (SELECT count(*) FROM turns) || ' ' || (SELECT group_concat(name || result) FROM tool_calls) FROM conversations", "1 2 timetable12:00")

	st := openStore(t, r.Whet)
	calls, err := store.Calls(t.Context(), st, store.CallFilter{IDs: []string{last}})
	if err != nil || len(calls) != 1 || calls[0].Partial {
		t.Fatal(calls, err)
	}
	input, err := store.InputOf(t.Context(), st, calls[0])
	var seen []string
	for _, m := range input.Messages {
		seen = append(seen, string(m.Role)+" "+m.Parts[len(m.Parts)-1].Text)
	}
	r.same("what the model saw", fmt.Sprint(seen, err), "[user When? assistant {} tool 12:00 assistant Noon. user Thanks] <nil>")
}

func TestToolLoopsInGeminiAndOllama(t *testing.T) {
	const (
		geminiCall = `{"role":"model","parts":[{"functionCall":{"name":"tide","args":{"at":1}}}]}`
		ollamaCall = `{"role":"assistant","content":"","tool_calls":[{"function":{"name":"tide","arguments":{"at":1}}}]}`
	)
	r := newRig(t, "", func(w http.ResponseWriter, _ whettest.Request) {
		_, _ = io.WriteString(w, `{"candidates":[{"content":`+geminiCall+`,"finishReason":"STOP"}],"message":`+ollamaCall+`,"done":true}`)
	}, rigRule)
	for path, parts := range map[string][]string{
		"/v1beta/models/m:generateContent": {`{"contents":[{"role":"user","parts":[{"text":"Tide?"}]}`, strings.Replace(geminiCall, `"name"`, `"id":"own","name"`, 1),
			`{"role":"user","parts":[{"functionResponse":{"id":"own","name":"tide","response":{"error":"no data"}}}]}`},
		"/api/chat": {`{"messages":[{"role":"user","content":"The tide?"}`, ollamaCall, `{"role":"tool","tool_name":"tide","content":"Error: no data"}`},
	} {
		r.post("/proxy/reed/local"+path, parts[0]+"]}")
		r.post("/proxy/reed/local"+path, strings.Join(parts, ",")+"]}")
		whettest.Contains(t, r.upstream.Last().Body, rigRule)
	}
	r.Want("SELECT count(*) || ' ' || (SELECT count(*) FROM turns) || ' ' || (SELECT sum(is_error) FROM tool_calls) FROM conversations", "2 2 2")

	cached := `{"cachedContent":"cachedContents/1","contents":[{"parts":[{"text":"Hi"}]}]}`
	r.post("/proxy/reed/local/v1beta/models/m:generateContent", cached)
	r.same("a request with cached content", r.upstream.Last().Body, cached)
	r.Want("SELECT count(*) FROM pins WHERE arm = 'treated'", "2")
}

func TestErasedTextIsStoredAgain(t *testing.T) {
	r := newRig(t, "", saying("Aye."))
	r.post(rigChat, asking("Hi"))
	updateStore(t, r.Whet, func(tx *store.Tx) error {
		if err := tx.Run(t.Context(), "DELETE FROM blobs"); err != nil {
			return err
		}
		return tx.NoteErasure(t.Context())
	})
	whettest.Eventually(t, "the query is stored again", func() bool {
		r.post(rigChat, asking("Hi"))
		return r.Value("SELECT max(query) FROM turns") == "Hi"
	})
}
