package check

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"whet/internal/trace"
)

func randomConversation(r *rand.Rand, calls int) *trace.Conversation {
	turn := trace.Turn{}
	for i := range calls {
		call := trace.Call{ID: fmt.Sprint(i)}
		for range 1 + r.IntN(2) {
			t := trace.ToolCall{Name: fmt.Sprint("t", r.IntN(6)), Arguments: fmt.Sprintf(`{"n":%d}`, r.IntN(5)),
				Result: []string{`{"ok":true}`, `{"ok":false}`, `{"ok":false}`, `text`}[r.IntN(4)]}
			if t.Blocked = i%7 == 3; !t.Blocked {
				t.Answer.Blob = trace.Hash{1}
			}
			call.ToolCalls = append(call.ToolCalls, t)
		}
		turn.Calls = append(turn.Calls, call)
	}
	return &trace.Conversation{Turns: []trace.Turn{turn}}
}

func TestFoldsChangeNoAnswer(t *testing.T) {
	env, _ := environment()
	for expression, folds := range map[string]int{
		`!history.exists(h, h.tool == "t1")`:                                     1,
		`history.exists(h, h.result.ok) && history.all(h, h.args.n < 4)`:         2,
		`history.all(h, h.result.ok == false)`:                                   1,
		`size(history.filter(h, h.tool == "t2")) > 1`:                            1,
		`history.map(h, h.tool == "t0", h.args.n).sum() > args.n`:                1,
		`history.filter(h, h.result.ok).exists(h, h.args.n == args.n)`:           1,
		`history.exists(h, h.args.n == args.n && h.tool == tool)`:                0,
		`[1, 2].all(n, history.exists(h, h.args.n == n))`:                        0,
		`cel.bind(history, [{"tool": "t1"}], history.exists(h, h.tool == "t1"))`: 0,
		`history.exists(a, history.exists(b, b.tool == "t5" && a.tool != "t5"))`: 0,
	} {
		split, err := Compile(Check{Tool: AnyTool, Forbid: expression})
		if err != nil || len(split.folds) != folds {
			t.Fatalf("%s: want %d folds: %+v, %v", expression, folds, split, err)
		}
		whole := *split
		whole.folds = nil
		whole.program, _ = plan(env, split.ast)
		for seed := range uint64(30) {
			for act := range Acts(randomConversation(rand.New(rand.NewPCG(seed, 1)), 12)) {
				got, gotErr := split.Breached(&act.Input)
				want, wantErr := whole.Breached(&act.Input)
				if got != want || (gotErr == nil) != (wantErr == nil) {
					t.Fatalf("%s, seed %d, call %s: got %v, %v; want %v, %v", expression, seed, act.Call.ID, got,
						gotErr, want, wantErr)
				}
			}
		}
	}
}

// Searched afresh, a history of this length would run into the cost limit.
func TestALongHistoryIsSearchedOnce(t *testing.T) {
	p, _ := Compile(Check{Tool: AnyTool, Forbid: `history.exists(h, lists.range(100).exists(n, n < 0))`})
	for act := range Acts(randomConversation(rand.New(rand.NewPCG(1, 1)), 1500)) {
		if _, err := p.Breached(&act.Input); err != nil {
			t.Fatal(act.Call.ID, err)
		}
	}
}
