package logs

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"whet/internal/whettest"
)

func TestCodexGivesOneTurnInEitherShape(t *testing.T) { // pitfall: codex-shape
	t.Parallel()
	w := newFolder(t)
	for id, mirror := range map[string]string{
		"old": `{"type":"event_msg","payload":{"type":"user_message","message":"Rename the flag"}}`,
		"new": `{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"UserMessage"}}}` + "\n" +
			`{"type":"novelty","payload":{}}`,
	} {
		const message = `{"type":"response_item","payload":{"type":"message",`
		w.Write("logs/"+id+".jsonl", strings.Join([]string{
			`{"type":"session_meta","payload":{"id":"` + id + `","cwd":"/src/cli"}}`,
			message + `"role":"user","content":[{"type":"input_text","text":"Rename the flag"}]}}`, mirror,
			message + `"role":"assistant","content":[{"type":"output_text","text":"Done."}]}}`}, "\n"))
	}
	if ignored := w.read("logs").Ignored; ignored["novelty"] != 1 {
		t.Errorf("ignored %v", ignored)
	}
	w.Want("SELECT group_concat(agent || ': ' || query || ' ' || response, '/') FROM turns",
		"codex-cli: Rename the flag Done./codex-cli: Rename the flag Done.")
}

func TestTablesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	const clean = "timestamp,user_message,response,input_tokens,cost_usd\n" +
		"2026-03-21T14:30:00Z,\"Café, \"\"now\"\"\",\"one\ntwo\",1200,1.125\n2026-03-02T09:00:00Z,A 5\" nail,ok,7,\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	files := map[string]string{
		"clean": clean, "bom": "\ufeff" + clean, "utf16": utf16, "bare-utf16": utf16[2:],
		"crlf": strings.ReplaceAll(clean, "\n", "\r\n"), "cr": strings.ReplaceAll(clean, "\n", "\r"),
		"cp1252": strings.ReplaceAll(clean, "é", "\xe9"),
		"german": "Export März;;;;\n\nTimestamp;User Message;RESPONSE;inputTokens;Cost USD\n" +
			"21.03.2026 15:30:00 +01:00;\"Café, \"\"now\"\"\";\"one\ntwo\";1.200;1,125\n;;;;\n" +
			"02.03.2026 09:00;A 5\" nail;ok;7;n/a\n",
		"american": "timestamp\tquery\treply\tinput_tokens\tcost\n3/21/2026 2:30 PM\tCafé, \"now\"\t\"one\n" +
			"two\"\t1,200\t$1.125\n3/2/26 9:00 AM\tA 5\" nail\tok\t7\t",
		"jsonl": `{"Time":1774103400000,"Query":"Café, \"now\"","Response":"one\n` +
			`two","InputTokens":"1200","cost":"1.125"}` + "\r\n\r\n" +
			`{"Time":"Mon, 02 Mar 2026 09:00:00 GMT","Query":"A 5\" nail","Response":"ok","InputTokens":7}`,
	}
	w := newFolder(t)
	for name, text := range files {
		w.Write("saved/"+name+"/log.txt", text)
	}
	w.read("saved")
	rows := w.Rows(`SELECT agent, group_concat(concat_ws('|', started_at, query, response, input_tokens, cost_usd),` +
		` ' ' ORDER BY started_at) AS turns FROM turns GROUP BY 1`)
	for _, row := range rows {
		if want := "2026-03-02T09:00:00.000Z|A 5\" nail|ok|7 2026-03-21T14:30:00.000Z|Café, \"now\"|one\n" +
			"two|1200|1.125"; row.Get("turns") != want {
			t.Errorf("%s: got %q, want %q", row.Get("agent"), row.Get("turns"), want)
		}
	}
	if len(rows) != len(files) {
		t.Errorf("%d of %d files were read", len(rows), len(files))
	}
}

func TestEventLinesKeepRepeatsAndRunsApart(t *testing.T) {
	t.Parallel()
	w := newFolder(t)
	run := "loading\nNAV | moving to (10,4)\nNAV | moving to (10,4)\n\x1b[32mBATTLE\x1b[0m | Won | twice\n"
	w.Write("player/run1.log", run)
	w.Write("player/run2.log", run)
	w.Write("player/timed.log", "[2026-03-01 09:00:00,250] STUCK | at the door\n")
	r := w.read("player")
	if r.Added.Conversations != 3 || r.Added.Events != 7 || r.Ignored["unstructured line"] != 2 {
		t.Errorf("got %+v", r)
	}
	w.Want("SELECT count(*) FROM events WHERE kind = 'BATTLE' AND text = 'Won | twice'", "2")
	w.Want("SELECT at FROM events WHERE kind = 'STUCK'", "2026-03-01T09:00:00.250Z")
	w.readAgain("player")
}

func TestOtherShapesOfALogGiveTheSameTurn(t *testing.T) {
	t.Parallel()
	const (
		at    = `"timestamp":"2026-03-01T10:00:00Z",`
		asked = `{"role":"user","content":"Hi"}`
		list  = `[` + asked + `,{"role":"assistant","content":"Yo"}]`
	)
	files := map[string]string{
		"date-and-time": "Date,Time,Question,Answer,Tool calls\n2026-03-01,10:00:00,Hi,Yo,0\n",
		"zone-in-name":  "Timestamp (UTC);Question;Answer;Tools\n1 Mar 2026 10:00;Hi;Yo;none\n",
		"unusual-time":  `{"when":"2026-03-01 10:00:00","query":"Hi","response":"Yo"}`,
		"users-role":    `{` + at + `"role":"user","message":"Hi","response":"Yo"}`,
		"python":        `{` + at + `"query":"Hi","response":"Yo","cost":NaN,"x":[-Infinity,],},`,
		"wrapped":       `{"page":1,"tags":[{"a":1}],"data":[{` + at + `"query":"Hi","response":"Yo"}]}`,
		"wrapped-lists": `{"conversations":[{` + at + `"messages":` + list + `}]}`,
		"conversation":  `{` + at + `"conversation":` + list + `}`,
		"encoded":       `{` + at + `"messages":` + whettest.Quote(list) + `}`,
		"cell":          "time,messages\n2026-03-01 10:00,\"" + strings.ReplaceAll(list, `"`, `""`) + "\"\n",
		"row-a-message": "Session ID,Time,Role,Text\ns,2026-03-01 10:00,Customer,Hi\ns,2026-03-01 10:01,Agent,Yo\n",
		"answered":      `{` + at + `"messages":[` + asked + `],"response":"Yo"}`,
		"exchange": `{` + at + `"request":{"messages":[` + asked +
			`]},"response":{"choices":[{"message":{"role":"assistant","content":"Yo"}}]}}`,
		"langchain": `{` + at + `"messages":[{"type":"human","content":"Hi"},{"type":"ai","content":"Yo"}]}`,
		"gemini": `{` + at +
			`"messages":[{"role":"user","parts":[{"text":"Hi"}]},{"role":"model","parts":[{"text":"Yo"}]}]}`,
		"speakers": `{` + at + `"history":[{"speaker":"user","text":"Hi"},{"speaker":"Planner","text":"Yo"}]}`,
		"bare-speakers": `[{` + at + `"source":"user","type":"TextMessage","content":"Hi"},` +
			`{"source":"Coder","type":"TextMessage","content":"Yo"}]`,
		"with-context": `{` + at +
			`"text":"Hi","response":"Yo","history":[{"role":"user","name":"ann","content":"Before"}]}`,
		"instruction": `{` + at + `"instruction":"Hi","input":"","output":"Yo"}`,
		"nested-span": `{"context":{"trace_id":1.0,"span_id":2},"start_time":"2026-03-01T10:00:00Z",` +
			`"attributes":{"openinference":{"span":{"kind":"LLM"}},` +
			`"llm":{"input_messages":[{"message":` + asked +
			`}],"output_messages":[{"message":{"role":"assistant","content":"Yo"}}]}}}`,
		"span-columns": `{"context.trace_id":"ab","context.span_id":"cd","span_kind":"LLM",` +
			`"start_time":1772359200000,"attributes.llm.input_messages":` +
			`[{"message.role":"user","message.content":"Hi"}],` +
			`"attributes.llm.output_messages":[{"message.role":"assistant","message.content":"Yo"}]}`,
		"named-roles": `{` + at + `"messages":[` + asked + `,{"role":"Planner","content":"Yo"}]}`,
	}
	w := newFolder(t)
	for name, text := range files {
		w.Write("logs/"+name+"/log.txt", text)
	}
	w.read("logs")
	got := map[string]string{}
	for _, row := range w.Rows("SELECT agent, group_concat(concat_ws(' ', started_at, query, response, calls, " +
		"tool_calls)) AS turns FROM turns GROUP BY 1") {
		got[row.Get("agent")] = row.Get("turns")
	}
	for name := range files {
		if want := "2026-03-01T10:00:00.000Z Hi Yo 1 0"; got[name] != want {
			t.Errorf("%s: got %q, want %q", name, got[name], want)
		}
	}
	w.readAgain("logs")
}

func TestRecordsKeepToTheConversationThatTheyName(t *testing.T) {
	t.Parallel()
	w := newFolder(t)
	for _, day := range []string{"01", "02"} {
		var lines string
		for _, m := range [][3]string{{"a", "user", "Hi"}, {"b", "user", "Hello"}, {"b", "assistant", "To b"},
			{"a", "assistant", "To a"}} {
			lines += `{"agent":"bare","session_id":"` + m[0] + `","ts":"2026-03-` + day + `","role":"` + m[1] +
				`","content":"` + m[2] + `"}` + "\n"
		}
		w.Write("logs/"+day+".jsonl", lines)
	}
	w.Write("logs/nested.jsonl", strings.Repeat(`{"agent":"nested","session_id":"empty","turns":[]}`+"\n", 2)+
		`{"agent":"nested","session_id":"s","turns":[{"query":"NaN,]","response":"1","cost":NaN},`+
		`{"query":"Two","response":"2"}]}`)
	const first = `{"agent":"calls","session_id":"s","request":{"messages":[{"role":"user","content":"One"}`
	w.Write("logs/calls.jsonl", first+`]},"response":{"content":"1","usage":{"output_tokens":3}}}`+"\n"+
		first+`,{"role":"assistant","content":"1"},{"role":"user","content":"Two"}]},"response":{"content":"2",`+
		`"usage":{"output_tokens":4}}}`)
	w.read("logs")
	const turns = "SELECT count(DISTINCT conversation_id) || ' ' || group_concat(query || '>' || response, ' ' " +
		"ORDER BY query) FROM turns WHERE agent = "
	w.Want(turns+"'bare'", "2 Hello>To b Hello>To b Hi>To a Hi>To a")
	w.Want(turns+"'nested'", "1 NaN,]>1 Two>2")
	w.Want(turns+"'calls'", "1 One>1 Two>2")
	w.Want("SELECT sum(output_tokens) FROM calls WHERE agent = 'calls'", "7")
}

func TestTokenCountsMayBeText(t *testing.T) {
	t.Parallel()
	w := newFolder(t)
	w.read(w.Write("p/s.jsonl",
		`{"type":"assistant","sessionId":"s","uuid":"a","message":{"id":"m","content":[{"type":"text","text":"Hi"}],`+
			`"usage":{"input_tokens":"5","cache_read_input_tokens":"10","output_tokens":"7"}}}`))
	w.Want(tokenSums, "15 7")
}

func TestEventLinesMayComeFromALogger(t *testing.T) {
	t.Parallel()
	w := newFolder(t)
	w.read(w.Write("player/run.log", "2026-03-01 10:00:01,123 INFO NAV | a\nINFO:root:NAV | b\n"+
		"2026-03-01 10:00:02 - game.loop - WARNING - NAV | c\nERROR | d\n"))
	w.Want("SELECT group_concat(kind || text, ' ' ORDER BY text) FROM events", "NAVa NAVb NAVc ERRORd")
}
