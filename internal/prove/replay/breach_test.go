package replay

import (
	"fmt"
	"net/http"
	"testing"

	"whet/internal/detect/check"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/stages"
)

func TestACheckJudgesAReplayWithoutAJudge(t *testing.T) {
	for arguments, want := range map[string]Verdict{`{"amount":90}`: Fixed, `{"amount":400}`: Gap,
		`{"sum":400}`: Pending} {
		t.Run(arguments, func(t *testing.T) {
			model := whettest.NewUpstream(t, func(w http.ResponseWriter, _ whettest.Request) {
				_, _ = fmt.Fprintf(w, `{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant",`+
					`"tool_calls":[{"id":"1","type":"function","function":{"name":"refund","arguments":%q}}]}}]}`,
					arguments)
			})
			b := newBench(t, fmt.Sprintf("model: {provider: openai, base_url: %q, name: m}\n", model.URL)+consent)
			c := check.Check{Tool: "refund", Forbid: "args.amount > 100", Message: "Refund 100 at most."}
			stages.Approve(t, b.Workspace, stages.Propose(t, b.Workspace,
				trace.Change{Kind: trace.ChangeCheck, Text: c.Text()}).ID)
			turn := b.Add(fixture.Conversation{System: "You sell seeds.", Turns: []fixture.Turn{{Query: "Refund me.",
				Reply: "Done.", Tools: []fixture.Tool{{Name: "refund", Arguments: `{"amount":500}`,
					Result: "ok"}}}}}).Turns[0]
			fixture.Check(t, stages.Scanner(b.Workspace).Checks(t.Context(), func(string) {}))
			stages.Diagnose(t, b.Workspace)
			b.wantVerdict(b.replay(turn, 1), want)
			b.Want("SELECT count(*) FROM spend WHERE stage = 'judge'", "0")
		})
	}
}
