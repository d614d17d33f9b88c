package logs

import (
	"bytes"
	"encoding/csv"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"whet/internal/config"
	"whet/internal/store"
)

var seeds = []string{
	`{"type":"assistant","sessionId":"s","uuid":"a","message":{"id":"m","content":[{"type":"tool_use","id":"t","name":"Bash","input":{}}]}}`,
	`{"type":"session_meta","payload":{"id":"s"}}` + "\n" + `{"type":"response_item","payload":{"type":"function_call","call_id":"c","name":"shell"}}`,
	`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"01","spanId":"02","parentSpanId":"02","attributes":[{"key":"gen_ai.prompt.0.content","value":{"stringValue":"a"}}]}]}]}]}`,
	`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"traceId":"01","spanId":"02","eventName":"gen_ai.choice","body":{"kvlistValue":{"values":[{"key":"index","value":{"intValue":0}}]}}}]}]}]}`,
	`{"data":[{"spans":[{"traceID":"1","spanID":"2","tags":[{"key":"gen_ai.operation.name","value":"execute_tool"}]}]}]}`,
	`{"observations":[{"id":"o","traceId":"t","type":"GENERATION","startTime":"2026-03-01","input":"user: a","output":[{"toolName":"b","toolCallId":"c"}]}]}`,
	`{"schema_version":"ATIF-v1","session_id":"s","steps":[{"source":"agent","tool_calls":[{"function_name":"f"}],"observation":{"results":[{"content":"x"}]}}]}`,
	`{"trajectory":[],"history":[{"role":"assistant","action":"ls"},{"role":"user","content":"a"}]}`,
	`{"question":"q","history":[{"name":"Coder","content":"a"},{"name":"Terminal","content":"exitcode: 1"}]}`,
	`[{"conversations":[{"from":"function_call","value":"{\"name\":\"f\"}"},{"from":"observation","value":"x"}]}]`,
	`{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}]}`,
	`{"whet":1,"conversations":[{"id":"c","agent":"a"}],"calls":[{"id":"x","meta":"{"}],"tool_calls":[{"id":"x.0"}]}`,
	`{"agent":"a","data":[{"request":{"messages":[{"type":"human","content":"a"}]},"response":"b","cost":NaN},]}`,
	`[{"session_id":"s","ts":"2026-03-01","speaker":"Coder","text":"a"},{"role":"model","parts":[{"text":"b"}]}]`,
	`{"context.trace_id":"01","context.span_id":"02","span_kind":"LLM","attributes.llm.input_messages":[{"message.content":"a"}]}`,
	"title\ntime;query;response;tools\n1.2.2026 3:04 PM;\"a\n\"\"b\";c;x,y\n",
	"2026-03-01 09:00:00 NAV | north\nplain\n",
}

// FuzzImport checks that no input breaks a reader or the store, and that reading it again adds nothing.
func FuzzImport(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	dir := f.TempDir()
	cfg, err := config.Load(filepath.Join(dir, "whet.yaml"))
	if err != nil {
		f.Fatal(err)
	}
	st, err := store.Open(f.Context(), filepath.Join(dir, "whet.db"))
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = st.Close() })
	f.Fuzz(func(t *testing.T, data []byte) {
		var report Report
		for range 2 {
			var err error
			if report, err = Import(t.Context(), st, cfg, []string{"-"}, Options{Stdin: bytes.NewReader(data)}); err != nil && strings.Contains(err.Error(), "import stopped") {
				t.Fatal(err)
			}
		}
		if report.Added != (store.Added{}) || report.Files == 0 && slices.Contains(seeds, string(data)) {
			t.Errorf("the second import gave %+v", report)
		}
	})
}

// FuzzSplitRow checks the reader of tables against the standard writer.
func FuzzSplitRow(f *testing.F) {
	f.Add("a \"b\"", "c,\nd")
	f.Fuzz(func(t *testing.T, a, b string) {
		want := []string{strings.TrimSpace(a), strings.TrimSpace(b)}
		var row strings.Builder
		if err := csv.NewWriter(&row).WriteAll([][]string{want}); err != nil {
			t.Fatal(err)
		}
		if got, open := splitRow(strings.TrimSuffix(row.String(), "\n"), ","); open || !slices.Equal(got, want) {
			t.Errorf("%q gave %q", row.String(), got)
		}
	})
}

// FuzzParseTime checks that every spelling of a time gives that time.
func FuzzParseTime(f *testing.F) {
	f.Add(uint32(826_000_000), int8(-14))
	f.Add(uint32(43_200), int8(0))
	f.Fuzz(func(t *testing.T, seconds uint32, quarters int8) {
		want := time.Date(2000, 1, 1, 0, 0, int(seconds%2e9), 0, time.UTC)
		local := want.In(time.FixedZone("", int(quarters%48)*900))
		for _, text := range []string{
			local.Format("2006/01/02 15:04:05 -0700"), local.Format(time.RFC1123Z), local.Format("02/Jan/2006:15:04:05 -0700"), want.String(),
			local.Format("Mon Jan 02 2006 15:04:05 GMT-0700 (Local)"), want.Format("2/1/2006, 3:04:05 PM"), want.Format("January 2, 2006 at 3:04:05 pm"),
		} {
			if got, err := DayFirst.parse(textValue(text)); err != nil || !got.Equal(want) {
				t.Errorf("%q gave %v, %v", text, got, err)
			}
		}
	})
}
