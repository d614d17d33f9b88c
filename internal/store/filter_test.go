package store

import (
	"context"
	"database/sql"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"whet/internal/trace"
)

func TestFiltersSelectOnlyWithinAScope(t *testing.T) {
	ctx := t.Context()
	st, err := Open(ctx, filepath.Join(t.TempDir(), "whet.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = st.Close() }()
	b := &trace.Batch{}
	for i, conversation := range []string{"x", "x", "", "y"} {
		b.Signals = append(b.Signals, trace.Signal{ID: "dcba"[i : i+1], Agent: "a", ConversationID: conversation,
			At: time.UnixMilli(int64(i + 1)), Kind: "k", Source: "s", Severity: trace.Warning})
	}
	if _, err := st.Write(ctx, b); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		filter SignalFilter
		want   []string
	}{
		"no scope":           {SignalFilter{Limit: 5, Since: time.UnixMilli(1)}, nil},
		"no ids":             {SignalFilter{IDs: []string{}, ConversationID: "x"}, nil},
		"no conversations":   {SignalFilter{ConversationIDs: []string{}}, nil},
		"a span without end": {SignalFilter{Changed: Span{After: -1}}, nil},
		"ids, in order":      {SignalFilter{IDs: []string{"b", "gone", "d", "a"}}, []string{"b", "d", "a"}},
		"ids, narrowed":      {SignalFilter{IDs: []string{"a", "c", "d"}, ConversationID: "x"}, []string{"c", "d"}},
		"earliest":           {SignalFilter{ConversationID: "x"}, []string{"d", "c"}},
		"latest":             {SignalFilter{ConversationID: "x", Order: Latest, Limit: 1}, []string{"c"}},
		"a span":             {SignalFilter{Changed: Span{Through: 100}}, []string{"d", "c", "b", "a"}},
	} {
		found, err := Signals(ctx, st, c.filter)
		var got []string
		for _, s := range found {
			got = append(got, s.ID)
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, c.want)
		}
	}
	if found, err := Pick(ctx, st, Signals, "SELECT id FROM signal WHERE 0"); err != nil || len(found) > 0 {
		t.Errorf("a statement that selects no id loaded %v, %v", found, err)
	}
}

// explaining is a Querier that notes how SQLite would run each statement.
type explaining struct {
	*Store
	steps []string
}

func (e *explaining) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	plan, err := Rows(ctx, e.Store, "EXPLAIN QUERY PLAN "+query, args...)
	if err != nil {
		return nil, err
	}
	for _, step := range plan {
		e.steps = append(e.steps, step.Get("detail"))
	}
	return e.Store.Query(ctx, query, args...)
}

func TestFiltersUseTheirIndexes(t *testing.T) {
	ctx := t.Context()
	st, err := Open(ctx, filepath.Join(t.TempDir(), "whet.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = st.Close() }()
	q, ids, span := &explaining{Store: st}, []string{"a", "b"}, Span{1, 2}
	uses := func(index string) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			if plan := strings.Join(q.steps, "; "); err != nil || !strings.Contains(plan, index+" (") {
				t.Errorf("want %s; got %s, %v", index, plan, err)
			}
			q.steps = nil
		}
	}
	uses("conversation USING PRIMARY KEY")(Conversations(ctx, q, ConversationFilter{IDs: ids}))
	uses("conversation_agent")(Conversations(ctx, q, ConversationFilter{Agent: "a", Order: Latest, Limit: 1}))
	uses("conversation_seq")(Conversations(ctx, q, ConversationFilter{Changed: span}))
	uses("turn_conversation")(Turns(ctx, q, TurnFilter{ConversationID: "c", Before: &Position{}, Order: Latest}))
	uses("call_turn")(Calls(ctx, q, CallFilter{TurnIDs: ids}))
	uses("event_seq")(Events(ctx, q, EventFilter{Changed: span}))
	uses("event_conversation")(Events(ctx, q, EventFilter{ConversationID: "c", Changed: Span{After: 1}}))
	uses("signal_seq")(Signals(ctx, q, SignalFilter{Changed: span}))
	uses("signal_latest")(Signals(ctx, q, SignalFilter{PatternID: "p", Order: Latest, Limit: 5}))
	uses("signal_conversation")(Signals(ctx, q, SignalFilter{ConversationIDs: ids}))
}
