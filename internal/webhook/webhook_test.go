package webhook

import (
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/whettest"
)

func TestARegressionIsRetriedUntilToldAndToldEachTime(t *testing.T) {
	ctx, now := t.Context(), time.Now()
	st, err := store.Open(ctx, filepath.Join(t.TempDir(), "whet.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = st.Close() }()
	var up atomic.Bool
	receiver := whettest.NewUpstream(t, func(w http.ResponseWriter, _ whettest.Request) {
		if !up.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	hook := config.Webhook{URL: config.URL(receiver.URL)}
	for i, step := range []struct {
		edit  string
		wait  time.Duration
		posts int
	}{
		{"INSERT INTO pattern (id, agent, kind, cause, title, template, status, severity, signals) VALUES ('p', 'reed', 'leak', '', 'private words', '', 'regressed', 'warning', 1)", 0, 1},
		{"", time.Second, 1},
		{"", time.Minute, 2},
		{"UPDATE pattern SET status = 'resolved'", time.Hour, 2},
		{`INSERT INTO turn (id, conversation_id, agent, user, subagent, started_at, ord, opening, query, sensitive,
			meta, seq) VALUES ('t', '', '', '', '', 0, 0, NULL, NULL, 1, '', 0)`, 0, 2},
		{`INSERT INTO signal (id, agent, conversation_id, turn_id, call_id, tool_call_id, pattern_id, at, source, kind,
			severity, evidence, detail, seq)
			VALUES ('s', '', '', 't', '', '', 'p', 0, '', '', 'warning', NULL, NULL, 0)`, 0, 2},
		{"UPDATE pattern SET status = 'regressed'", 0, 3},
		{"", time.Hour, 3},
	} {
		now = now.Add(step.wait)
		if step.edit != "" {
			err = st.Update(ctx, func(tx *store.Tx) error { return tx.Run(ctx, step.edit) })
		}
		due, queueErr := Queue(ctx, st, hook, now)
		if err != nil || queueErr != nil {
			t.Fatal(err, queueErr)
		}
		if due && (Deliver(ctx, st, hook, "", now) != nil) != (i == 0) {
			t.Errorf("step %d: only the first delivery should fail", i)
		}
		if posts := len(receiver.Requests()); posts != step.posts {
			t.Fatalf("step %d: %d posts, want %d", i, posts, step.posts)
		}
	}
	whettest.Contains(t, receiver.Requests()[1].Body, "A pattern is back", "private words")
	if last := receiver.Last().Body; strings.Contains(last, "private words") {
		t.Errorf("a sensitive turn was quoted: %s", last)
	}
}
