package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"whet/internal/whettest"
)

func TestFormatsGiveThePublishedCounts(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ path, traffic, tokens string }{
		{"who-and-when/hand-crafted", "18 810 0 0", ""},
		{"who-and-when/algorithm-generated", "17 105 42 19", ""}, // and 6 notes from the terminal make 153 steps
		{"codex/agtrace", "1 7 5 2", "26740 408"},
		{"codex/agent-sessions", "1 7 4 0", "16341 81"},
		{"otel/agent-prism/rag_earnings_agent.json", "1 1 0 0", "629 19"},
		{"otel/agent-prism/smol_deep_research_agent.json", "1 6 2 0", "17952 7122"},
		{"otel/agentevals/helm.json", "1 2 1 0", "3776 130"},
		{"otel/agentevals/tempo_export_with_batches.json", "1 2 1 0", "4648 129"},
		{"otel/any-agent", "4 14 9 0", "5047 431"},
		{"langfuse", "10 25 11 0", "5120 2889"}, // three of the 12 traces share a session
		{"sharegpt", "300 957 211 0", ""},
		{"openai-chat", "96 96 41 0", ""},
		{"swe-agent", "3 21 21 4", ""},
		{"atif", "4 12 2 0", "6942 850"},
	} {
		t.Run(c.path, func(t *testing.T) {
			t.Parallel()
			w, path := whettest.New(t), whettest.Data(t, c.path)
			w.Run("import", path)
			w.Want(traffic, c.traffic)
			w.Want(tokenSums, c.tokens)
			w.Want("SELECT count(*) FROM turns WHERE query IS NULL OR meta LIKE '%mistake%'", "0")
			importAgain(t, w, path)
		})
	}
}

func TestCodexGivesOneTurnInEitherShape(t *testing.T) { // pitfall: codex-shape
	t.Parallel()
	w := whettest.New(t)
	for id, mirror := range map[string]string{
		"old": `{"type":"event_msg","payload":{"type":"user_message","message":"Rename the flag"}}`,
		"new": `{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"UserMessage"}}}` + "\n" + `{"type":"novelty","payload":{}}`,
	} {
		w.Write("logs/"+id+".jsonl", `{"type":"session_meta","payload":{"id":"`+id+`","cwd":"/src/cli"}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"Rename the flag"}]}}
`+mirror+`
{"type":"response_item","payload":{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]}}`)
	}
	whettest.Contains(t, w.Run("import", "logs"), "1 novelty")
	w.Want("SELECT group_concat(agent || ': ' || query || ' ' || response, '/') FROM turns", "codex-cli: Rename the flag Done./codex-cli: Rename the flag Done.")
}

func TestTablesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	const clean = "timestamp,user_message,response,input_tokens,cost_usd\n" +
		"2026-03-21T14:30:00Z,\"Café, \"\"now\"\"\",\"one\ntwo\",1200,1.125\n2026-03-02T09:00:00Z,A 5\" nail,ok,7,\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	files := map[string]string{
		"clean": clean, "bom": "\ufeff" + clean, "utf16": utf16, "bare-utf16": utf16[2:],
		"crlf": strings.ReplaceAll(clean, "\n", "\r\n"), "cr": strings.ReplaceAll(clean, "\n", "\r"), "cp1252": strings.ReplaceAll(clean, "é", "\xe9"),
		"german": "Export März;;;;\n\nTimestamp;User Message;RESPONSE;inputTokens;Cost USD\n" +
			"21.03.2026 15:30:00 +01:00;\"Café, \"\"now\"\"\";\"one\ntwo\";1.200;1,125\n;;;;\n02.03.2026 09:00;A 5\" nail;ok;7;n/a\n",
		"american": "timestamp\tquery\treply\tinput_tokens\tcost\n3/21/2026 2:30 PM\tCafé, \"now\"\t\"one\ntwo\"\t1,200\t$1.125\n3/2/26 9:00 AM\tA 5\" nail\tok\t7\t",
		"jsonl": `{"Time":1774103400000,"Query":"Café, \"now\"","Response":"one\ntwo","InputTokens":"1200","cost":"1.125"}` + "\r\n\r\n" +
			`{"Time":"Mon, 02 Mar 2026 09:00:00 GMT","Query":"A 5\" nail","Response":"ok","InputTokens":7}`,
	}
	w := whettest.New(t)
	for name, text := range files {
		w.Write("saved/"+name+"/log.txt", text)
	}
	if r := w.Try("", "import", "saved"); r.Stderr != "" {
		t.Error(r.Stderr)
	}
	rows := w.Rows("sql", `SELECT agent, group_concat(concat_ws('|', started_at, query, response, input_tokens, cost_usd), ' ' ORDER BY started_at) AS turns FROM turns GROUP BY 1`)
	for _, row := range rows {
		if want := "2026-03-02T09:00:00.000Z|A 5\" nail|ok|7 2026-03-21T14:30:00.000Z|Café, \"now\"|one\ntwo|1200|1.125"; row.Str("turns") != want {
			t.Errorf("%s: got %q, want %q", row.Str("agent"), row.Str("turns"), want)
		}
	}
	if len(rows) != len(files) {
		t.Errorf("%d of %d files were read", len(rows), len(files))
	}
}

func TestTablesNameWhatTheyCannotRead(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	w.Write("bot/a.csv", "time,query,response,output_tokens\n01/02/2026,a,b,1\n2026-03-01,c,d,lots\n2026-03-01,e,f,g,h\n2026-03-01,\"i")
	whettest.Contains(t, w.Try("", "import", "bot/a.csv").Stderr, `a.csv:2: skipped: the date "01/02/2026"`, "--dates dmy",
		`a.csv:3: skipped: the output_tokens "lots"`, "a.csv:4: skipped: 5 cells", "a.csv:5: skipped: the file ends")
	w.Run("import", "bot/a.csv", "--dates", "dmy")
	w.Want("SELECT group_concat(date(started_at) || query, ' ' ORDER BY started_at) FROM turns", "2026-02-01a 2026-03-01c")
	whettest.Contains(t, w.Try("", "import", w.Write("b.csv", "said;heard\na;b\n")).Stderr, "columns said, heard", "--map")
}

func TestEventLinesKeepRepeatsAndRunsApart(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	run := "loading\nNAV | moving to (10,4)\nNAV | moving to (10,4)\n\x1b[32mBATTLE\x1b[0m | Won | twice\n"
	w.Write("player/run1.log", run)
	w.Write("player/run2.log", run)
	w.Write("player/timed.log", "[2026-03-01 09:00:00,250] STUCK | at the door\n")
	whettest.Contains(t, w.Run("import", "player"), "3 conversations", "7 events", "2 unstructured line")
	w.Want("SELECT count(*) FROM events WHERE kind = 'BATTLE' AND text = 'Won | twice'", "2")
	w.Want("SELECT at FROM events WHERE kind = 'STUCK'", "2026-03-01T09:00:00.250Z")
	importAgain(t, w, "player")
}

func TestFollowTailsRotatesAndResumes(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	line := func(n int) string { return flatLine("inn", fmt.Sprintf("01T10:00:%02d", n), fmt.Sprint(n)) }
	log := w.Write("bot.jsonl", line(1)+line(2))
	w.Write("days/2026-03-01/a.log", "NAV | one\n")
	add := func(path, text string) {
		f, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = f.WriteString(text)
		_ = f.Close()
	}
	follow := func() (stop func() string) {
		var out strings.Builder
		cmd := w.Command("import", "--follow", "--json", "--agent", "reed", "bot.jsonl", "days")
		cmd.Stdout, cmd.Stderr = &out, &out
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		return func() string {
			_ = cmd.Process.Signal(os.Interrupt)
			if err := cmd.Wait(); err != nil || strings.Contains(out.String(), "skipped:") {
				t.Errorf("it ended with %v:\n%s", err, &out)
			}
			return out.String()
		}
	}
	await := func(want string) {
		t.Helper()
		whettest.Eventually(t, want+" is stored", func() bool {
			return w.Value("SELECT group_concat(t, ' ' ORDER BY t) FROM (SELECT query AS t FROM turns UNION ALL SELECT text FROM events)") == want
		})
	}
	stop := follow()
	await("1 2 one")
	add(log, line(3)+line(4)[:30])
	add(filepath.Join(w.Home, "days/2026-03-01/a.log"), "NAV | one\nNAV | tw")
	await("1 2 3 one one")
	add(log, line(4)[30:])
	if err := os.Rename(log, log+".1"); err != nil {
		t.Fatal(err)
	}
	w.Write("bot.jsonl", line(5)+line(6)+line(7))
	add(filepath.Join(w.Home, "days/2026-03-01/a.log"), "o\n")
	w.Write("days/2026-03-02/a.log", "NAV | three\n")
	await("1 2 3 4 5 6 7 one one three two")
	stop()

	add(log, line(8))
	stop = follow()
	await("1 2 3 4 5 6 7 8 one one three two")
	whettest.Contains(t, stop(), `"records":2,`) // the last that it had read, and the new one
}
