package erase_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"whet/internal/capture/journal"
	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/live"
)

const holdsWord = "SELECT count(*) > 0 FROM blobs WHERE instr(whet_text(data), 'zanzibar')"

// onDisk reports whether the store's files hold the word that these tests forget.
func onDisk(w *live.Workspace) bool {
	return strings.Contains(w.Read("whet.db")+w.Read("whet.db-wal"), "zanzibar")
}

func withTwoUsers(t *testing.T) *live.Workspace {
	w := live.New(t, "")
	w.Add(fixture.Conversation{Key: "dm", User: "kael", Turns: fixture.Chat("I live in zanzibar", "Noted.")})
	w.Add(fixture.Conversation{User: "mira", Turns: fixture.Chat("I live in lisbon", "Noted.")})
	return w
}

func TestForgetErasesOneUserAndRefusesAMisspeltOne(t *testing.T) {
	t.Parallel()
	w := withTwoUsers(t)
	_, err := w.App.Eraser().Forget(t.Context(), "Kael ", "")
	whettest.Contains(t, fmt.Sprint(err), "nothing was erased", `there is a user "kael"`)
	w.Want(holdsWord, "1")
	f := fixture.Must(w.App.Eraser().Forget(t.Context(), "kael", ""))(t)
	if len(f.Conversations) != 1 || onDisk(w) {
		t.Errorf("forgot %v; the text is on disk: %v", f.Conversations, onDisk(w))
	}
	w.Want("SELECT group_concat(query || response) FROM turns", "I live in lisbonNoted.")
}

func TestAForgetThatStoppedHalfwayIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	w := withTwoUsers(t)
	run := func(statement string) { w.Update(func(tx *store.Tx) error { return tx.Run(t.Context(), statement) }) }
	run("CREATE TRIGGER fault BEFORE DELETE ON blobs BEGIN SELECT raise(ABORT, 'a fault'); END")
	_, err := w.App.Eraser().Forget(t.Context(), "", "dm")
	whettest.Contains(t, fmt.Sprint(err), "conversations are deleted", "run again", "a fault")
	run("DROP TRIGGER fault")
	w.Want(holdsWord, "1")
	if _, err = w.App.Eraser().Forget(t.Context(), "", "dm"); !errors.Is(err, store.ErrNotFound) || onDisk(w) {
		t.Errorf("got %v; the text is on disk: %v", err, onDisk(w))
	}
	w.Want(holdsWord, "0")
}

func TestNoTextIsDeletedBeforeEveryProxyHasAcknowledged(t *testing.T) {
	t.Parallel()
	w := withTwoUsers(t)
	var lease journal.Lease
	fixture.Check(t, lease.Renew(w.Dir, 0))
	defer lease.Release()
	w.Write("run/lease-0-killed.lock", "")

	waited, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := w.App.Eraser().Forget(waited, "kael", ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("with a proxy that does not answer: %v", err)
	}
	w.Want(holdsWord, "1")

	known := fixture.Must(store.Erasure(t.Context(), w.Store))(t)
	done := make(chan error)
	go func() { done <- w.App.Eraser().CollectLitter(t.Context()) }()
	whettest.Eventually(t, "the erasure is announced", func() bool {
		return fixture.Must(store.Erasure(t.Context(), w.Store))(t) > known
	})
	fixture.Check(t, lease.Renew(w.Dir, known+1))
	fixture.Check(t, <-done)
	w.Want(holdsWord, "0")
}

func TestPruneKeepsTheEvidenceOfAnOperatorsRule(t *testing.T) {
	t.Parallel()
	w := live.WithExamples(t, "")
	pattern := w.Value("SELECT pattern_id FROM changes WHERE text LIKE '%YYYY-MM-DD%'")
	w.Decide("reject", w.RuleAbout("YYYY-MM-DD"))
	w.AddRule("", pattern, "Spell dates out.")
	pruned := fixture.Must(w.App.Eraser().Prune(t.Context(), config.Prune{OlderThan: 1}, false))(t)
	kept := fixture.Must(store.Evidence(t.Context(), w.Store, pattern, 1))(t)
	if pruned.Conversations == 0 || len(kept) == 0 {
		t.Fatalf("pruned %+v, and kept %v", pruned, kept)
	}
	whettest.Contains(t, kept[0].Evidence, "cannot parse the date 3/")
}
