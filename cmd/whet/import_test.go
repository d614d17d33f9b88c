package main

import (
	"bytes"
	"fmt"
	"io"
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

// flatLine is a turn in the channel inn. at is a day of March and a time.
func flatLine(at, query string) string {
	return fmt.Sprintf(`{"agent":"reed","channel":"inn","timestamp":"2026-03-%sZ","user_message":%q,`+
		`"agent_response":"ok"}`+"\n", at, query)
}
