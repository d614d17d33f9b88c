package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"whet/internal/whettest"
)

// traffic gives conversations, calls, tool calls and tool errors.
const traffic = `SELECT (SELECT count(*) FROM conversations) || ' ' || (SELECT count(*) FROM calls) || ' ' ||
	count(*) || ' ' || count(nullif(is_error, 0)) FROM tool_calls`

// tokenSums gives input and output tokens.
const tokenSums = "SELECT sum(input_tokens) || ' ' || sum(output_tokens) FROM calls"

func importAgain(t *testing.T, w *whettest.Whet, args ...string) {
	t.Helper()
	whettest.Contains(t, w.Run(append([]string{"import"}, args...)...), "Nothing in them was new")
}

func TestImportCountsOfPublicLogs(t *testing.T) {
	t.Parallel()
	for set, want := range map[string]string{"tau-airline": "120 1448 678 26", "tau-retail": "62 876 493 21", "claude-code": "24 458 509 53"} {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			w := whettest.New(t)
			w.Run("import", whettest.Data(t, set))
			w.Want(traffic, want)
			if set == "claude-code" {
				w.Want(tokenSums, fmt.Sprint(25_213+1_353_022+17_618_230, " 102486"))
				w.Want("SELECT count(*) FROM conversations WHERE agent = 'JSSoundRecorder'", "3")
				importAgain(t, w, whettest.Data(t, set))
			}
		})
	}
}

func chatLine(query, reply string) string {
	return `{"messages":[` + whettest.Say("user", query) + "," + whettest.Say("assistant", reply) + "]}\n"
}

func TestImportReportsADamagedLineAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	w.Write("bot/a.jsonl", chatLine("one", "1")+"{\"messages\":[{\"role\n"+chatLine("two", "2")+`{"messages":[{"ro`)
	r := w.Try("", "import", "bot/a.jsonl")
	whettest.Contains(t, r.Stderr, "bot/a.jsonl:2: skipped: not valid JSON", "bot/a.jsonl:4: skipped: the file ends in the middle")
	whettest.Contains(t, r.Stdout, "Skipped 2 damaged records")
	w.Want(traffic, "2 2 0 0")
}

func TestImportExplainsAnUnknownFormat(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	w.Write("bot/odd.jsonl", `{"said":{"text":"Hello"},"heard":"Hi","when":"2026-03-01T09:00:00Z"}`+"\n")
	w.Write("bot/good.jsonl", chatLine("one", "1"))
	r := w.Try("", "import", "bot/odd.jsonl")
	whettest.Contains(t, r.Stderr, "said, heard, when", "--map")
	if r.Code != 1 {
		t.Errorf("exit code %d, want 1", r.Code)
	}
	r = w.Try("", "import", "bot")
	whettest.Contains(t, r.Stderr, "odd.jsonl: skipped")
	if r.Code != 0 {
		t.Errorf("in a folder: exit code %d, want 0", r.Code)
	}
	w.Run("import", "bot/odd.jsonl", "--map", "query=said.text", "--map", "response=heard", "--map", "timestamp=when")
	w.Want("SELECT response || ' ' || started_at FROM turns WHERE query = 'Hello'", "Hi 2026-03-01T09:00:00.000Z")
}

func TestImportReadsCompressedFilesAndStdinAlike(t *testing.T) {
	t.Parallel()
	w, log := whettest.New(t), chatLine("one", "1")+chatLine("two", "2")
	var gz, zst bytes.Buffer
	z, _ := zstd.NewWriter(&zst)
	for _, packer := range []io.WriteCloser{gzip.NewWriter(&gz), z} {
		_, _ = io.WriteString(packer, log)
		_ = packer.Close()
	}
	for i, args := range [][]string{{w.Write("a.gz", gz.String())}, {w.Write("a.zst", zst.String())}, {"-"}} {
		if r := w.Try(gz.String(), append([]string{"import", "--agent", fmt.Sprint("a", i)}, args...)...); r.Code != 0 {
			t.Fatal(r.Stderr)
		}
	}
	w.Want("SELECT count(DISTINCT agent) || ' ' || count(*) FROM turns WHERE response IN ('1', '2')", "3 6")
	importAgain(t, w, "--agent", "a0", w.Write("a.jsonl", log))
}

// claudeLine writes one line of a Claude Code transcript, whose parent is the line before.
func claudeLine(session string, n int, kind, message string) string {
	return fmt.Sprintf(`{"type":%q,"sessionId":%q,"uuid":"%[2]s-%d","parentUuid":"%[2]s-%[4]d","cwd":"/src/shop","timestamp":"2026-03-01T09:00:%02[3]dZ","message":%[5]s}`+"\n",
		kind, session, n, n-1, message)
}

func TestImportOfAGrownTranscriptAddsOnlyWhatIsNew(t *testing.T) { // pitfall: repeated-id
	t.Parallel()
	part := func(n, output int, block string) string {
		return claudeLine("s", n, "assistant", fmt.Sprintf(`{"id":"msg_k4","content":[%s],"usage":{"input_tokens":80,"output_tokens":%d}}`, block, output))
	}
	lines := []string{
		claudeLine("s", 1, "user", whettest.Say("user", "List the files")),
		part(2, 2, `{"type":"thinking","thinking":"Use ls."}`),
		part(3, 2, `{"type":"text","text":"Listing."}`),
		part(4, 64, `{"type":"tool_use","id":"t1","name":"Bash","input":{"command":"ls"}}`),
		claudeLine("s", 5, "user", `{"content":[{"type":"tool_result","tool_use_id":"t1","content":"denied","is_error":true}]}`),
	}
	w := whettest.New(t)
	for n := range lines {
		w.Run("import", w.Write("s.jsonl", strings.Join(lines[:n+1], "")))
	}
	w.Want(traffic, "1 1 1 1")
	w.Want(tokenSums, "80 64")
	w.Want("SELECT agent || ': ' || response FROM calls", "shop: Listing.")
	importAgain(t, w, "s.jsonl")
}

func TestImportOfAGrownMessageListKeepsItsConversation(t *testing.T) {
	t.Parallel()
	w, opening := whettest.New(t), whettest.Say("user", "one")+","+whettest.Say("assistant", "1")
	w.Run("import", w.Write("bot/a.json", `{"messages":[`+opening+`]}`))
	w.Run("import", w.Write("bot/a.json", `{"messages":[`+opening+","+whettest.Say("user", "two")+","+whettest.Say("assistant", "2")+`]}`))
	w.Want(traffic, "1 2 0 0")
}

func flatLine(channel, at, query string) string {
	return fmt.Sprintf(`{"agent":"reed","channel":%q,"timestamp":"2026-03-%sZ","user_message":%q,"agent_response":"ok"}`+"\n", channel, at, query)
}

func TestImportSplitsFlatLogsByChannelAndIdleGapAcrossDays(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	w.Run("import", w.Write("logs/01.jsonl", flatLine("inn", "01T10:00:00", "a")+flatLine("inn", "01T23:58:00", "b")+flatLine("dock", "01T23:59:00", "c")))
	w.Run("import", w.Write("logs/02.jsonl", flatLine("inn", "02T00:03:00", "d")))
	w.Want("SELECT group_concat(q, ' ' ORDER BY q) FROM (SELECT group_concat(query, '' ORDER BY started_at) q FROM turns GROUP BY conversation_id)", "a bd c")
	importAgain(t, w, "logs")
}
