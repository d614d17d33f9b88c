package query_test

import (
	"fmt"
	"strings"
	"testing"

	"whet/internal/detect/backtest"
	"whet/internal/detect/check"
	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/live"
	"whet/internal/whettest/stages"
)

func refunding(tool fixture.Tool) fixture.Conversation {
	tool.Name = "refund"
	return fixture.Conversation{Outcome: new(0.0), Turns: []fixture.Turn{{Query: "Go.", Tools: []fixture.Tool{tool}}}}
}

func TestAChecksFiguresCountWhatItReadInProduction(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	const big = `{"amount":500}`
	c := check.Check{Tool: "refund", Forbid: "args.amount > 100", Message: "Refund 100 at most."}
	blocked := func(message string) fixture.Conversation {
		return refunding(fixture.Tool{Arguments: big, IsError: true, Result: trace.BlockedMark + " " + message})
	}
	ids := w.AddAll(blocked(c.Message), refunding(fixture.Tool{}), // the eval's
		blocked(c.Message), blocked("Another check's words."), refunding(fixture.Tool{Arguments: `{"amount":5}`}))
	stages.AddBlock(t, w.Workspace, c.Tool, c.Forbid, c.Message)
	w.Update(func(tx *store.Tx) error {
		return tx.Run(t.Context(), "UPDATE conversation SET source = 'eval' WHERE id IN (?, ?)", ids[0], ids[1])
	})
	w.Update(func(tx *store.Tx) error {
		permit := trace.Signal{Agent: fixture.Agent, ConversationID: "unstored", Source: trace.SourceBlock, At: start}
		_, err := tx.Put(t.Context(), &trace.Batch{Signals: []trace.Signal{c.Breach(permit, big)}})
		return err
	})
	fixture.Check(t, stages.Scanner(w.Workspace).Checks(t.Context(), func(string) {}))
	fixture.Must(pattern.Group(t.Context(), w.Store))(t)
	k := fixture.Must(w.App.Read().Checks(t.Context(), ""))(t)[0]
	if fmt.Sprint(k.Breaches, k.Blocked, k.Conversations, k.Checked, k.Failed, k.Errors) != "3 2 2 3 2 0" {
		t.Errorf("got %+v", k)
	}
	for _, forbid := range []string{c.Forbid, c.Forbid + " && size(history) == 0"} {
		c.Forbid = forbid
		for want, scope := range map[string]backtest.Scope{"3 2 0": {}, "2 1 1": {IDs: ids[:2]}} {
			r := fixture.Must(w.App.Read().Backtest(t.Context(), scope, c))(t)
			if got := fmt.Sprint(r.Tried, r.Conversations, r.Errors); got != want {
				t.Errorf("%s in %v: got %s, want %s", forbid, scope.IDs, got, want)
			}
		}
	}
}

func TestAToolThatAnExpressionMisspellsGetsAHint(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	w.AddAll(refunding(fixture.Tool{Arguments: `{"tool":"saw"}`}))
	for forbid, want := range map[string]int{
		`!history.exists(h, h.tool == "lookp")`:               1,
		`history.all(h, "lookp" != h["tool"])`:                1,
		`history.exists(h, h.tool in ["refund", "lookp"])`:    1,
		`tool == "lookp"`:                                     1,
		`history.exists(h, h.tool == "refund")`:               0,
		`args.tool == "lookp"`:                                0,
		`history.exists(h, h.args.tool == "lookp") || 1 == 2`: 0,
	} {
		c := check.Check{Tool: "*", Forbid: forbid}
		r := fixture.Must(w.App.Read().Backtest(t.Context(), backtest.Scope{}, c))(t)
		if len(r.Hints) != want || strings.Count(fmt.Sprint(r.Hints), `never called "lookp"`) != want {
			t.Errorf("%s: got %q", forbid, r.Hints)
		}
	}
}
