package api_test

import (
	"strconv"
	"testing"

	"whet/internal/change"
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

func TestAPermitFollowsThePresentVersion(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	s := w.Serve(server.Options{})
	ask := func(agent string) string {
		return s.Do("POST", "/api/v1/agents/"+agent+"/permit", `{"tool":"refund"}`).Body
	}
	for i := range 3 {
		id := stages.AddBlock(t, w.Workspace, "refund", "!has(args.n"+strconv.Itoa(i)+")", "No.")
		whettest.Contains(t, ask("reed"), `"allowed":false`)
		w.Decide(change.Revert, id)
		whettest.Contains(t, ask("reed"), `"allowed":true`, `"errors":[]`)
	}
	whettest.Contains(t, ask("reeed"), `"allowed":true`, `no agent is named \"reeed\"`)
	s.Stop()
	w.Want("SELECT count(reached_at) FROM changes WHERE kind = 'check'", "3")
}
