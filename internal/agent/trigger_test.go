package agent

import (
	"strings"
	"testing"

	"whet/internal/trace"
)

func TestStemsStayWithinTheirBudget(t *testing.T) {
	state, pin := State{Versions: map[string]trace.Version{}}, trace.Pin{Arms: map[string]trace.Arm{}}
	var version trace.Version
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		c := trace.Change{ID: id, Kind: trace.ChangeKnowledge, Name: "refunds", Text: "refunds\n" + strings.Repeat("fact ", 2000), Trigger: trace.StemTrigger("refunds", "")}
		version.Entries, pin.Arms[id] = append(version.Entries, trace.Entry{Change: c}), trace.Treated
	}
	state.Versions[""] = version
	for _, c := range Fired(pin, state.Triggered(pin), trace.TextMessage(trace.RoleUser, "A refund, please")) {
		pin.Insertions = append(pin.Insertions, trace.Insertion{ChangeID: c.ID, Text: InsertionText(c)})
	}
	if left := state.Triggered(pin); len(pin.Insertions) != 2 || len(left) != 0 {
		t.Errorf("%d stems were given, and %d still could be", len(pin.Insertions), len(left))
	}
}
