// Package otel runs a real Python agent under real instrumentation, against a scripted model.
package otel

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"whet/integration/setup"
	"whet/internal/whettest"
)

func TestMain(m *testing.M) { whettest.Main(m) }

func script(w http.ResponseWriter, r whettest.Request) {
	message := whettest.Say("assistant", "None on Monday.")
	if !strings.Contains(r.Body, "no ferry") {
		message = `{"role":"assistant","tool_calls":[{"id":"t1","type":"function","function":{"name":"timetable","arguments":"{\"day\": \"monday\"}"}}]}`
	} else if strings.Contains(r.Body, "And later?") {
		message = whettest.Say("assistant", "On Tuesday.")
	}
	_, _ = fmt.Fprint(w, whettest.ChatReply(message))
}

func TestInstrumentedAgentsArriveWhole(t *testing.T) {
	python := setup.Python(t, "otel", "openai==3.76.1", "opentelemetry-sdk==1.46.1", "opentelemetry-exporter-otlp-proto-http==1.46.1",
		"opentelemetry-instrumentation-openai-v2==2.4b0", "openinference-instrumentation-openai==0.1.81",
		"httpx==0.28.1", "opentelemetry-util-genai==0.4b0") // the official one imports the first, and breaks with a later second
	const capture = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="
	for _, c := range []struct {
		name, instrumentation string
		proxied               bool
		env                   []string
	}{
		{"official, messages in logs", "official", false, []string{capture + "true"}},
		{"official, latest conventions", "official", false, []string{capture + "span_only", "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"}},
		{"official, also proxied", "official", true, []string{capture + "true"}},
		{"openinference", "openinference", false, []string{"OTEL_EXPORTER_OTLP_COMPRESSION=gzip"}},
		{"openinference, also proxied", "openinference", true, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w, base := whettest.New(t), whettest.NewUpstream(t, script).URL
			s := w.Serve("--upstream", "local="+base)
			if c.proxied {
				base = s.URL + "/proxy/ferry/local"
			}
			agent := exec.CommandContext(t.Context(), python, "agent.py", c.instrumentation)
			agent.Env = append(slices.Clone(c.env), "HOME="+w.Home, "OPENAI_BASE_URL="+base+"/v1", "OTEL_EXPORTER_OTLP_ENDPOINT="+s.URL, "OTEL_SERVICE_NAME=ferry")
			if out, err := agent.CombinedOutput(); err != nil || strings.Contains(string(out), "Failed to export") {
				t.Fatalf("%v\n%s", err, out)
			}
			w.Want("SELECT count(*) FROM span_trace", "3")
			w.Want("SELECT group_concat(agent) FROM conversations", "ferry")
			w.Want("SELECT group_concat(query || ' ' || response || ' ' || calls, '; ' ORDER BY started_at) FROM turns",
				"When is the ferry? None on Monday. 2; And later? On Tuesday. 1")
			w.Want("SELECT group_concat(concat_ws(' ', name, arguments ->> 'day', result, is_error)) FROM tool_calls", "timetable monday Error: no ferry on monday 1")
			w.Want("SELECT sum(input_tokens) || ' ' || sum(system_prompt = 'You know the ferries.') FROM calls", "156 3")
		})
	}
}
