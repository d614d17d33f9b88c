package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"whet/internal/whettest"
)

const traceID = "00AA11BB22CC33DD44EE55FF66778899"

// otlpSpan writes a span that starts id milliseconds after start. attributes are keys and text values in turn.
func otlpSpan(trace string, start time.Time, id, parent int, attributes ...string) string {
	var list []string
	for i := 0; i < len(attributes); i += 2 {
		value := `{"stringValue":` + whettest.Quote(attributes[i+1]) + "}"
		if strings.HasPrefix(attributes[i+1], `{"intValue`) {
			value = attributes[i+1]
		}
		list = append(list, fmt.Sprintf(`{"key":%q,"value":%s}`, attributes[i], value))
	}
	at := start.Add(time.Duration(id) * time.Millisecond).UnixNano()
	return fmt.Sprintf(`{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"ferry"}}]},"scopeSpans":[{"spans":[
		{"traceId":%q,"spanId":"%016x","parentSpanId":"%016x","startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[%s]}]}]}]}`,
		trace, id, parent, at, at+1e5, strings.Join(list, ","))
}

func postOK(t *testing.T, s *whettest.Server, path, body string, headers ...string) string {
	t.Helper()
	r := s.Do("POST", path, body, headers...)
	if r.Status != http.StatusOK {
		t.Fatalf("POST %s: %d %s", path, r.Status, r.Body)
	}
	return r.Body
}

func TestOTLPReadsBothEncodingsAsOneCall(t *testing.T) { // pitfalls: otlp-json, cached-twice
	t.Parallel()
	w := whettest.New(t)
	s := w.Serve()
	body := otlpSpan(traceID, time.Now(), 1, 0, "gen_ai.usage.input_tokens", `{"intValue":"73"}`, "gen_ai.usage.output_tokens", `{"intValue":9}`)
	postOK(t, s, "/v1/traces", body)
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	protobuf, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, _ = z.Write(protobuf)
	_ = z.Close()
	if answer := postOK(t, s, "/v1/traces", packed.String(), "Content-Type", "application/x-protobuf", "Content-Encoding", "gzip"); answer != "" {
		t.Errorf("the answer to protobuf is %q", answer)
	}
	w.Want(tokenSums, "73 9")
	w.Want("SELECT group_concat(meta ->> 'trace_id') FROM call", strings.ToLower(traceID))

	postOK(t, s, "/v1/traces", otlpSpan(strings.Repeat("1", 32), time.Now(), 1, 0, "gen_ai.request.model", "gpt-4o", "gen_ai.usage.input_tokens", `{"intValue":1000}`,
		"gen_ai.usage.cache_read.input_tokens", `{"intValue":900}`, "gen_ai.usage.output_tokens", `{"intValue":1}`), "X-Whet-Agent", "cached")
	s.Kill()
	w.Want("SELECT input_tokens || ' ' || cache_read_tokens || ' ' || (cost_usd > 0) FROM calls WHERE agent = 'cached'", "1000 900 1")
}

func TestOTLPAnswersBadRequests(t *testing.T) {
	t.Parallel()
	s := whettest.New(t).Serve()
	for _, c := range []struct {
		body, kind, want string
		status           int
	}{
		{"{}", "application/json", "{}", 200},
		{"", "application/x-protobuf", "", 200},
		{otlpSpan("", time.Now(), 1, 0), "application/json", `"rejectedSpans":"1"`, 200},
		{`{"resourceSpans":`, "application/json", "not a JSON object", 400},
		{"\x0a\xff", "application/x-protobuf", "not OTLP protobuf", 400},
		{"a", "text/plain", "application/x-protobuf", 415},
	} {
		if r := s.Do("POST", "/v1/traces", c.body, "Content-Type", c.kind); r.Status != c.status || !strings.Contains(r.Body, c.want) {
			t.Errorf("%q: got %d %q", c.body, r.Status, r.Body)
		}
	}
}

func TestOTLPGivesTheSameRowsInAnyOrder(t *testing.T) {
	t.Parallel()
	const (
		ask    = `{"role":"user","parts":[{"type":"text","content":"When is the ferry? My key is sk-abcdefghijklmnopqrstuvwxyz123456"}]}`
		lookUp = `{"role":"assistant","parts":[{"type":"tool_call","id":"t1","name":"timetable","arguments":{"day":"monday"}}]}`
		result = `{"role":"tool","parts":[{"type":"tool_call_response","id":"t1","response":"closed"}]}`
		answer = `{"role":"assistant","parts":[{"type":"text","content":"It is closed."}]}`
		usage  = "gen_ai.usage.output_tokens"
	)
	w := whettest.New(t)
	s, now, random := w.Serve(), time.Now(), rand.New(rand.NewPCG(1, 2))
	for n := range 8 {
		first, second := fmt.Sprintf("%032x", 2*n+1), fmt.Sprintf("%032x", 2*n+2)
		spans := []string{
			otlpSpan(first, now, 1, 0, "gen_ai.operation.name", "invoke_agent", "session.id", "s1", usage, `{"intValue":5}`),
			otlpSpan(first, now, 2, 1, "gen_ai.operation.name", "chat", usage, `{"intValue":5}`),
			otlpSpan(first, now, 3, 2, "http.method", "POST"),
			otlpSpan(first, now, 4, 3, "gen_ai.input.messages", "["+ask+"]", "gen_ai.output.messages", "["+lookUp+"]", usage, `{"intValue":5}`),
			otlpSpan(first, now, 5, 1, "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "timetable", "gen_ai.tool.call.result", "closed", "error.type", "Closed"),
			otlpSpan(second, now, 6, 0, "session.id", "s1", "gen_ai.input.messages", "["+ask+","+lookUp+","+result+"]", "gen_ai.output.messages", "["+answer+"]", usage, `{"intValue":3}`),
		}
		random.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
		for _, span := range append(spans, spans[0]) {
			postOK(t, s, "/v1/traces", span, "X-Whet-Agent", fmt.Sprint("order", n))
		}
	}
	w.Want(traffic, "8 16 8 8")
	w.Want("SELECT count(*) || ' ' || sum(calls = 2 AND output_tokens = 8 AND response = 'It is closed.' AND query LIKE 'When is%') FROM turns", "8 8")
	w.Want("SELECT count(*) FROM conversations WHERE key = 's1'", "8")
	w.Want("SELECT count(*) FROM blobs WHERE whet_text(data) LIKE '%sk-abcdef%'", "0")
}

func TestOTLPCountsACallThatTheProxySawOnce(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	upstream := whettest.NewUpstream(t, saying("At noon."))
	s, start := w.Serve("--upstream", "local="+upstream.URL), time.Now()
	postOK(t, s, "/proxy/reed/local/v1/chat/completions", `{"messages":[`+whettest.Say("user", "When?")+`]}`)
	postOK(t, s, "/v1/traces", otlpSpan(traceID, start, 1, 0, "openinference.span.kind", "LLM", "llm.input_messages.0.message.role", "user",
		"llm.input_messages.0.message.content", "When?", "output.value", whettest.ChatReply(whettest.Say("assistant", "At noon."))))
	w.Want(traffic, "1 1 0 0")
	w.Want("SELECT group_concat(agent) FROM turns", "reed")

	postOK(t, s, "/v1/logs", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"timeUnixNano":"1772355600000000000","body":{"stringValue":"NAV | north"}}]}]}]}`)
	w.Want("SELECT kind || text || date(at) FROM events", "NAVnorth2026-03-01")
}
