package api_test

import (
	"testing"

	"whet/internal/server"
	"whet/internal/whettest"
	"whet/internal/whettest/live"
	"whet/internal/whettest/stages"
)

func TestAnAgentAsksBeforeItRunsATool(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	limit := stages.AddBlock(t, w.Workspace, "refund", "args.amount > 100", "Refund at most 100.")
	stages.AddBlock(t, w.Workspace, "cancel", `!history.exists(h, h.tool == "look" && h.result.open)`, "Look first.")
	s := w.Serve(server.Options{})
	for body, want := range map[string][]string{
		`{"tool":"refund","args":{"amount":250},"conversation":"c1"}`: {`"allowed":false`, "at most 100.", limit},
		`{"tool":"refund","args":"{\"amount\":250}"}`:                 {`"allowed":false`},
		`{"tool":"refund","args":{"amount":25},"meta":null}`:          {`"allowed":true`, `"errors":[]`},
		`{"tool":"refund"}`:              {`"allowed":true`, "no such key: amount"},
		`{"tool":"cancel"}`:              {`"allowed":true`, "history cannot be read"},
		`{"tool":"cancel","history":[]}`: {`"allowed":false`, "Look first."},
		`{"tool":"cancel","history":[{"tool":"look","result":{"open":true}}]}`: {`"allowed":true`, `"errors":[]`},
		`{"args":{}}`: {`"error"`, "names the tool"},
		`{"tool":"refund","arguments":{"amount":250}}`: {`"error"`, "arguments"},
	} {
		whettest.Contains(t, s.Do("POST", "/api/v1/agents/reed/permit", body).Body, want...)
	}
	s.Stop()
	w.Want("SELECT count(*) || ' ' || count(conversation_id) FROM signals WHERE kind = 'breach' AND source = 'block'",
		"3 1")
	w.Want("SELECT sum(count) FROM losses", "2")
}
