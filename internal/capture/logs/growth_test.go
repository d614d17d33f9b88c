package logs

import (
	"fmt"
	"strings"
	"testing"

	"whet/internal/whettest"
)

// transcriptLine writes one line of a Claude Code transcript, whose parent is the line before.
func transcriptLine(session string, n int, kind, message string) string {
	return fmt.Sprintf(`{"type":%q,"sessionId":%q,"uuid":"%[2]s-%d","parentUuid":"%[2]s-%[4]d","cwd":"/src/shop",`+
		`"timestamp":"2026-03-01T09:00:%02[3]dZ","message":%[5]s}`+"\n",
		kind, session, n, n-1, message)
}

func flatLine(channel, at, query string) string {
	return fmt.Sprintf(`{"agent":"reed","channel":%q,"timestamp":"2026-03-%sZ","user_message":%q,`+
		`"agent_response":"ok"}`+"\n", channel, at, query)
}

func TestImportOfAGrownTranscriptAddsOnlyWhatIsNew(t *testing.T) { // pitfall: repeated-id
	t.Parallel()
	part := func(n, output int, block string) string {
		return transcriptLine("s", n, "assistant",
			fmt.Sprintf(`{"id":"msg_k4","content":[%s],"usage":{"input_tokens":80,"output_tokens":%d}}`, block, output))
	}
	lines := []string{
		transcriptLine("s", 1, "user", whettest.Say("user", "List the files")),
		part(2, 2, `{"type":"thinking","thinking":"Use ls."}`),
		part(3, 2, `{"type":"text","text":"Listing."}`),
		part(4, 64, `{"type":"tool_use","id":"t1","name":"Bash","input":{"command":"ls"}}`),
		transcriptLine("s", 5, "user",
			`{"content":[{"type":"tool_result","tool_use_id":"t1","content":"denied","is_error":true}]}`),
	}
	w := newFolder(t)
	for n := range lines {
		w.read(w.Write("s.jsonl", strings.Join(lines[:n+1], "")))
	}
	w.Want(traffic, "1 1 1 1")
	w.Want(tokenSums, "80 64")
	w.Want("SELECT agent || ': ' || response FROM calls", "shop: Listing.")
	w.readAgain("s.jsonl")
}

func TestImportOfAGrownMessageListKeepsItsConversation(t *testing.T) {
	t.Parallel()
	w, opening := newFolder(t), whettest.Say("user", "one")+","+whettest.Say("assistant", "1")
	w.read(w.Write("bot/a.json", `{"messages":[`+opening+`]}`))
	w.read(w.Write("bot/a.json",
		`{"messages":[`+opening+","+whettest.Say("user", "two")+","+whettest.Say("assistant", "2")+`]}`))
	w.Want(traffic, "1 2 0 0")
}

func TestImportSplitsFlatLogsByChannelAndIdleGapAcrossDays(t *testing.T) {
	t.Parallel()
	w := newFolder(t)
	w.read(w.Write("logs/01.jsonl",
		flatLine("inn", "01T10:00:00", "a")+flatLine("inn", "01T23:58:00", "b")+flatLine("dock", "01T23:59:00", "c")))
	w.read(w.Write("logs/02.jsonl", flatLine("inn", "02T00:03:00", "d")))
	w.Want("SELECT group_concat(q, ' ' ORDER BY q) FROM (SELECT group_concat(query, '' ORDER BY started_at) q "+
		"FROM turns GROUP BY conversation_id)", "a bd c")
	w.readAgain("logs")
}
