package gate

import (
	"fmt"
	"testing"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest/fixture"
)

func TestOnlyAppliedGatesRunAndWhatDoesNotPassIsRecorded(t *testing.T) {
	ctx, w := t.Context(), fixture.New(t, `redact: {patterns: ['tulip-\d+']}`)
	v := trace.Version{Agent: fixture.Agent, Number: 1}
	for i, script := range []string{"test -e whet.yaml", "echo Warning: low", "echo tulip-7 >&2; exit 2", "exit 3"} {
		v.Entries = append(v.Entries,
			trace.Entry{Change: trace.Change{ID: fmt.Sprint("c", i), Kind: trace.ChangeGate, Text: script}})
	}
	v.Entries = append(v.Entries, trace.Entry{Change: trace.Change{ID: "rule", Kind: trace.ChangeRule, Text: "false"}})
	w.Update(func(tx *store.Tx) error { return change.Mirror(ctx, tx, v) })
	w.Update(func(tx *store.Tx) error {
		_, _, err := change.Propose(ctx, tx, trace.Change{Agent: fixture.Agent, Kind: trace.ChangeGate, Text: "false"})
		return err
	})
	var got []string
	runner := Runner{Dir: w.Dir, Store: w.Store, Redactor: w.Redactor}
	for _, r := range fixture.Must(runner.Run(ctx, fixture.Agent, string(w.Dir)))(t) {
		got = append(got, fmt.Sprint(r.Status, " ", r.Code))
	}
	if fmt.Sprint(got) != "[passed 0 warned 0 failed 2 failed 3]" {
		t.Errorf("got %v", got)
	}
	w.Want("SELECT count(*) || sum(text LIKE '%tulip%') || sum(text = 'exit code 3') FROM events", "301")
	w.Want("SELECT group_concat(id ORDER BY id) FROM changes WHERE reached_at IS NOT NULL", "c0,c1,c2,c3")
}
