package store

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"whet/internal/trace"
)

// openFormat1 opens a store that was left in format 1 with these rows in cursors.
func openFormat1(t *testing.T, cursors map[string]int64) *Store {
	t.Helper()
	path := filepath.Join(t.TempDir(), "whet.db")
	db := got(sql.Open("sqlite", path))(t)
	for _, name := range got(fs.Glob(schema, "schema/0001/*.sql"))(t) {
		got(db.ExecContext(t.Context(), string(got(schema.ReadFile(name))(t))))(t)
	}
	for name, position := range cursors {
		got(db.ExecContext(t.Context(), "INSERT INTO cursors (name, position) VALUES (?, ?)", name, position))(t)
	}
	got(db.ExecContext(t.Context(), "PRAGMA user_version = 1"))(t)
	got(0, db.Close())(t)
	s := got(Open(t.Context(), path))(t)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func got[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestEachOfFormat1sCursorsKeepsItsMeaning(t *testing.T) {
	ctx, embedded := t.Context(), "embed/"+trace.HashID("reed")+"/"
	s := openFormat1(t, map[string]int64{
		"detect": 1, "fleet:conversation": 2, "fleet:archive": 3, "critic-hits:v1.2:b": 4,
		"journal:w-0001.log": 5, "fleet:agent.telemetry.versions": 6, "fleet:agent.telemetry.raw:12": 7,
		"daily:a:b": 8, "weekly:a": 9, "harvester/h": 10, "critic-burst:h": 11, "pruned_at": 12,
		"erasure": 13, "index_passages": 14, embedded + "maker/model": 15, "sample": 1, "replay:r": 1,
	})
	read := []int64{
		got(JournalOffset(ctx, s, "w-0001.log"))(t),
		got(KafkaOffset(ctx, s, Partition{Topic: "agent.telemetry.versions"}))(t),
		got(KafkaOffset(ctx, s, Partition{Topic: "agent.telemetry.raw", Number: 12}))(t),
	}
	for _, job := range []Job{"daily:a:b", "weekly:a", "harvester/h", "critic-burst:h", "prune"} {
		read = append(read, got(LastRun(ctx, s, job))(t).UnixMilli())
	}
	read = append(read, got(Erasure(ctx, s))(t), got(Count(ctx, s, "passages"))(t),
		got(Embedded(ctx, s, "reed", "maker/model"))(t), got(Embedded(ctx, s, "reed", "other"))(t))
	if fmt.Sprint(read) != "[5 6 7 8 9 10 11 12 13 14 15 0]" {
		t.Errorf("read %v", read)
	}
	for flag, want := range map[Flag]bool{"sample": true, "replay:r": true, "replay:other": false} {
		if got(IsSet(ctx, s, flag))(t) != want {
			t.Errorf("%s is not %v", flag, want)
		}
	}
	left := got(Column[string](ctx, s, "SELECT name || '=' || position FROM cursors ORDER BY position"))(t)
	if fmt.Sprint(left) != "[detect=1 fleet:conversation=2 fleet:archive=3 critic-hits:v1.2:b=4]" {
		t.Errorf("the cursors are %v", left)
	}
}

func TestLitterStaysUntilItIsCollectedAndCompacted(t *testing.T) {
	ctx := t.Context()
	for position, stays := range map[int64]bool{1: true, 2: false} { // in blobs, or in free pages
		s := openFormat1(t, map[string]int64{"litter": position})
		before := got(HasLitter(ctx, s))(t)
		got(0, s.Compact(ctx))(t)
		if after := got(HasLitter(ctx, s))(t); !before || after != stays {
			t.Errorf("from %d: %v before compacting and %v after", position, before, after)
		}
		for _, note := range []func(*Tx, context.Context) error{(*Tx).NoteLitter, (*Tx).NoteCollected} {
			got(0, s.Update(ctx, func(tx *Tx) error { return note(tx, ctx) }))(t)
		}
		if got(0, s.Compact(ctx))(t); got(HasLitter(ctx, s))(t) {
			t.Error("the litter outlasts its collection")
		}
	}
}
