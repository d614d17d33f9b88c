package proxy

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/filter"
	"whet/internal/store"
	"whet/internal/whettest"
	"whet/internal/whettest/stages"
)

// parroting answers with the last message, streamed in pieces that are divided by bars if it has any.
func parroting(w http.ResponseWriter, r whettest.Request) {
	if text := gjson.Get(r.Body, "messages.@reverse.0.content").Str; strings.Contains(text, "|") {
		whettest.SendEvents(w, whettest.ChatDeltas(strings.Split(text, "|")...)+whettest.ChatEnd)
	} else {
		whettest.Saying(text)(w, r)
	}
}

// shown returns the text that a client has when it stops reading at the finish reason.
func (r *rig) shown(reply string) (text string) {
	for _, doc := range strings.Split(r.post(rigChat, whettest.Asking(reply)).Body, "data: ") {
		choice := gjson.Get(doc, "choices.0")
		text += choice.Get("message.content").Str
		if choice.Get("finish_reason").Str != "" {
			break
		}
		text += choice.Get("delta.content").Str
	}
	return text
}

func TestTheProxyStripsReasoning(t *testing.T) {
	r := newRig(t, "filter: strip", parroting)
	const code = "Use `<think>`:\n``|`\n<think>demo</think>\n`|``\nThat is all."
	for reply, want := range map[string]string{
		"<th|ink>add the legs</t|hink>Eight.":     "Eight.",
		"x |<th":                                  "x <th",
		"Two pairs, so four.</think>Four socks.":  "Four socks.",
		"Two pairs, so |four.</think>Four socks.": "Two pairs, so four.</think>Four socks.",
		code:                       strings.ReplaceAll(code, "|", ""),
		"<think>and so on":         filter.DefaultNotice,
		"<think>and so |on and on": filter.DefaultNotice,
	} {
		r.same(reply, r.shown(reply), want)
	}
	r.Want("SELECT count(*) FROM calls JOIN turns ON turns.id = turn_id "+
		"WHERE calls.response = replace(query, '|', '')", "7")
	r.drain()
	stages.Diagnose(t, r.Workspace)
	r.Want("SELECT count(*) || ' ' || count(DISTINCT call_id) FROM signals WHERE kind = 'leak'", "5 5")

	json := `{"response_format":{"type":"json_object"},` + whettest.Asking("<think>a</think>{}")[1:]
	r.same("JSON mode", gjson.Get(r.post(rigChat, json).Body, "choices.0.message.content").Str, "<think>a</think>{}")
}

func TestAModelThatStartsInReasoning(t *testing.T) {
	r := newRig(t, "filter: strict, starts_in_reasoning: true, filter_empty: original, banned_phrases: [indeed]",
		parroting)
	r.same("streamed", r.shown("Two pairs, so |four.</th|ink>Four socks ind|eed"), "Four socks ")
	r.same("nothing left", r.shown("Two |pairs"), "Two pairs")
}

func TestOneLeakIsOneSignalAndOnePattern(t *testing.T) {
	inEachRelay(t, func(t *testing.T, settings string) {
		const leak = "<think>The user is asking. I should add.</think>Eight."
		r := newRig(t, settings, parroting)
		shown := r.shown(leak)
		r.post(rigChat, whettest.Asking(leak, shown, "Thanks"))
		r.drain()
		stages.Diagnose(t, r.Workspace)
		r.Want("SELECT group_concat(source || ' ' || evidence) FROM signals WHERE kind = 'leak'",
			"filter "+strings.TrimSuffix(leak, "Eight."))
		r.Want("SELECT group_concat(signals) FROM patterns WHERE kind = 'leak'", "1")
		c, err := store.Conversation(t.Context(), r.Store, r.Value("SELECT id FROM conversations"))
		if err != nil || len(c.Turns) != 2 {
			t.Fatalf("%d turns, %v", len(c.Turns), err)
		}
		call := c.Turns[0].Calls[0]
		want := map[string][2]string{"filter: watch": {leak, ""}, "filter: strip": {"Eight.", "Eight."}}[settings]
		r.same("shown, stored and delivered", shown+"|"+call.Message.Text()+"|"+call.DeliveredText,
			want[0]+"|"+leak+"|"+want[1])
	})
}
