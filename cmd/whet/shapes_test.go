package main

import (
	"strings"
	"testing"

	"whet/internal/whettest"
)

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
		"exchange":      `{` + at + `"request":{"messages":[` + asked + `]},"response":{"choices":[{"message":{"role":"assistant","content":"Yo"}}]}}`,
		"langchain":     `{` + at + `"messages":[{"type":"human","content":"Hi"},{"type":"ai","content":"Yo"}]}`,
		"gemini":        `{` + at + `"messages":[{"role":"user","parts":[{"text":"Hi"}]},{"role":"model","parts":[{"text":"Yo"}]}]}`,
		"speakers":      `{` + at + `"history":[{"speaker":"user","text":"Hi"},{"speaker":"Planner","text":"Yo"}]}`,
		"bare-speakers": `[{` + at + `"source":"user","type":"TextMessage","content":"Hi"},{"source":"Coder","type":"TextMessage","content":"Yo"}]`,
		"with-context":  `{` + at + `"text":"Hi","response":"Yo","history":[{"role":"user","name":"ann","content":"Before"}]}`,
		"instruction":   `{` + at + `"instruction":"Hi","input":"","output":"Yo"}`,
		"nested-span": `{"context":{"trace_id":1.0,"span_id":2},"start_time":"2026-03-01T10:00:00Z","attributes":{"openinference":{"span":{"kind":"LLM"}},` +
			`"llm":{"input_messages":[{"message":` + asked + `}],"output_messages":[{"message":{"role":"assistant","content":"Yo"}}]}}}`,
		"span-columns": `{"context.trace_id":"ab","context.span_id":"cd","span_kind":"LLM","start_time":1772359200000,"attributes.llm.input_messages":` +
			`[{"message.role":"user","message.content":"Hi"}],"attributes.llm.output_messages":[{"message.role":"assistant","message.content":"Yo"}]}`,
		"named-roles": `{` + at + `"messages":[` + asked + `,{"role":"Planner","content":"Yo"}]}`,
	}
	w := whettest.New(t)
	for name, text := range files {
		w.Write("logs/"+name+"/log.txt", text)
	}
	if r := w.Try("", "import", "logs"); r.Stderr != "" {
		t.Error(r.Stderr)
	}
	got := map[string]string{}
	for _, row := range w.Rows("sql", "SELECT agent, group_concat(concat_ws(' ', started_at, query, response, calls, tool_calls)) AS turns FROM turns GROUP BY 1") {
		got[row.Str("agent")] = row.Str("turns")
	}
	for name := range files {
		if want := "2026-03-01T10:00:00.000Z Hi Yo 1 0"; got[name] != want {
			t.Errorf("%s: got %q, want %q", name, got[name], want)
		}
	}
	importAgain(t, w, "logs")
}

func TestRecordsKeepToTheConversationThatTheyName(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	for _, day := range []string{"01", "02"} {
		var lines string
		for _, m := range [][3]string{{"a", "user", "Hi"}, {"b", "user", "Hello"}, {"b", "assistant", "To b"}, {"a", "assistant", "To a"}} {
			lines += `{"agent":"bare","session_id":"` + m[0] + `","ts":"2026-03-` + day + `","role":"` + m[1] + `","content":"` + m[2] + `"}` + "\n"
		}
		w.Write("logs/"+day+".jsonl", lines)
	}
	w.Write("logs/nested.jsonl", strings.Repeat(`{"agent":"nested","session_id":"empty","turns":[]}`+"\n", 2)+
		`{"agent":"nested","session_id":"s","turns":[{"query":"NaN,]","response":"1","cost":NaN},{"query":"Two","response":"2"}]}`)
	const first = `{"agent":"calls","session_id":"s","request":{"messages":[{"role":"user","content":"One"}`
	w.Write("logs/calls.jsonl", first+`]},"response":{"content":"1","usage":{"output_tokens":3}}}`+"\n"+
		first+`,{"role":"assistant","content":"1"},{"role":"user","content":"Two"}]},"response":{"content":"2","usage":{"output_tokens":4}}}`)
	w.Run("import", "logs")
	const turns = "SELECT count(DISTINCT conversation_id) || ' ' || group_concat(query || '>' || response, ' ' ORDER BY query) FROM turns WHERE agent = "
	w.Want(turns+"'bare'", "2 Hello>To b Hello>To b Hi>To a Hi>To a")
	w.Want(turns+"'nested'", "1 NaN,]>1 Two>2")
	w.Want(turns+"'calls'", "1 One>1 Two>2")
	w.Want("SELECT sum(output_tokens) FROM calls WHERE agent = 'calls'", "7")
}

func TestTokenCountsMayBeText(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	w.Run("import", w.Write("p/s.jsonl", `{"type":"assistant","sessionId":"s","uuid":"a","message":{"id":"m","content":[{"type":"text","text":"Hi"}],`+
		`"usage":{"input_tokens":"5","cache_read_input_tokens":"10","output_tokens":"7"}}}`))
	w.Want(tokenSums, "15 7")
}

func TestEventLinesMayComeFromALogger(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	w.Run("import", w.Write("player/run.log", "2026-03-01 10:00:01,123 INFO NAV | a\nINFO:root:NAV | b\n2026-03-01 10:00:02 - game.loop - WARNING - NAV | c\nERROR | d\n"))
	w.Want("SELECT group_concat(kind || text, ' ' ORDER BY text) FROM events", "NAVa NAVb NAVc ERRORd")
}

func TestImportFailsIfNoRecordCanBeRead(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	r := w.Try("", "import", "--format", "csv", w.Write("a.csv", "time,query,response\n01/02/2026,a,b\n"))
	whettest.Contains(t, r.Stderr, "a.csv:2", "--dates", "no record could be read")
	if r.Code != 1 {
		t.Errorf("the exit code is %d", r.Code)
	}
}

func TestAPITakesWhatClientsNaturallySend(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	s := w.Serve()
	postOK(t, s, "/api/v1/turns", `{"agent":"a","conversation_id":"c1","query":"q","response":"r","latency_ms":12.7}`)
	postOK(t, s, "/api/v1/outcomes", `{"agent":"a","conversation":"c1","reward":1}`)
	w.Want("SELECT outcome = 1 AND latency_ms = 13 FROM turns JOIN conversations c ON c.id = conversation_id", "1")
	whettest.Contains(t, s.Do("POST", "/api/v1/outcomes", `{"agent":"a","conversation_id":"`+strings.Repeat("a", 24)+`","reward":1}`).Body, "not found")
	whettest.Contains(t, s.Do("POST", "/api/v1/outcomes", `[{"score":1}]`).Body, "the fields are id, at, agent", "reward")
}

func TestStrictKeepsAHeadingThatItsLinkRepeats(t *testing.T) {
	t.Parallel()
	const title = "National Museum of Natural History\n"
	w := whettest.New(t)
	for _, text := range []string{title + title, strings.Repeat(title, 6)} {
		if got := w.Try(text, "filter", "--mode", "strict").Stdout; got != title+title {
			t.Errorf("got %q", got)
		}
	}
}
