package trial_test

import (
	"slices"
	"testing"
	"time"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/detect/check"
	"whet/internal/prove/measure"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/stages"
)

var bigRefund = check.Check{Tool: "refund", Forbid: "args.amount > 100", Message: "Refund 100 at most."}

// refund runs a conversation that takes a pin, and then a cycle after its horizon.
func refund(t *testing.T, w *fixture.Workspace, arguments ...string) {
	state := fixture.Must(agent.Load(t.Context(), w.Store, nil))(t)
	for _, args := range arguments {
		id := w.AddAll(fixture.Conversation{Turns: []fixture.Turn{{Query: "Refund me.", Reply: "Done.",
			Tools: []fixture.Tool{{Name: "refund", Arguments: args, Result: "ok"}}}}})[0]
		pin, _ := state.Pin(trace.Pin{}, agent.Request{Agent: fixture.Agent, ConversationID: id, Now: time.Now()})
		fixture.Must(w.Store.Write(t.Context(), &trace.Batch{Pins: []trace.Pin{pin}}))(t)
	}
	fixture.Check(t, stages.Scanner(w).Checks(t.Context(), func(string) {}))
	stages.Diagnose(t, w)
	fixture.Must(stages.Judge(w).Run(t.Context(), time.Now().Add(2*time.Hour)))(t)
}

func TestOnlyItsCheckCanCallAConversationClean(t *testing.T) {
	w := fixture.New(t, "agents: {reed: {holdback: 0.5}}")
	watch := stages.Propose(t, w, trace.Change{Kind: trace.ChangeCheck, Text: bigRefund.Text()})
	stages.Approve(t, w, watch.ID)
	refund(t, w, `{"amount":500}`)
	rule := stages.Propose(t, w, trace.Change{Text: "Refund little.",
		PatternID: w.Value("SELECT pattern_id FROM checks")})
	stages.Decide(t, w, change.Decision{Action: change.Approve, ID: rule.ID})
	w.Update(func(tx *store.Tx) error { // by chance, all of so few may be held back
		return tx.MarkReached(t.Context(), []string{rule.ID}, time.Now())
	})

	const counts = `
		SELECT concat_ws(' ', treated + held_back, treated_failures + held_back_failures, pending) FROM trials`
	refund(t, w, `{"amount":500}`, `{"amount":5}`, `{"amount":6}`, `{"sum":500}`)
	w.Want(counts, "3 1 1")
	whettest.Contains(t, w.Value("SELECT summary FROM trials"), "could not be evaluated")

	stages.Decide(t, w, change.Decision{Action: change.Revert, ID: watch.ID})
	refund(t, w, `{"amount":500}`, `{"amount":5}`)
	w.Want(counts, "3 1 3")
}

func TestABlockingChecksOwnBreachesAreNoOtherFailures(t *testing.T) {
	w, blocking := fixture.New(t, ""), bigRefund
	blocking.Mode = check.Block
	c := stages.Propose(t, w, trace.Change{Kind: trace.ChangeCheck, Text: blocking.Text()})
	stages.Decide(t, w, change.Decision{Action: change.Approve, ID: c.ID, Trial: change.Trial{OnOutcome: true}})
	design := fixture.Must(trial.Of(t.Context(), w.Store, c.ID))(t).Design.Design

	other := check.Check{Tool: "refund", Forbid: "true"}
	denial := trace.Signal{Kind: trace.KindToolError, Severity: trace.Warning, ToolCallID: "t"}
	for name, c := range map[string]struct {
		signals []trace.Signal
		want    measure.Result
	}{
		"held back": {[]trace.Signal{blocking.Breach(trace.Signal{ToolCallID: "t"}, "")}, measure.Pass},
		"blocked": {[]trace.Signal{blocking.Breach(trace.Signal{ToolCallID: "t", Source: trace.SourceBlock}, ""),
			denial}, measure.Pass},
		"another check": {[]trace.Signal{other.Breach(trace.Signal{ToolCallID: "t"}, "")}, measure.Fail},
	} {
		read := measure.Conversation{Signals: c.signals, Readings: []trace.Reading{{Reader: trace.ByDetectors}}}
		if got := measure.Judge(design, read)[slices.Index(measure.All[:], &measure.Others)]; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
