package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"whet/internal/inflight"
	"whet/internal/store"
	"whet/internal/workspace"
)

// Drain moves everything that has been appended, by any process, into the store.
func Drain(ctx context.Context, ws workspace.Dir, st *store.Store) error {
	segments, err := list(ws.Journal())
	if err != nil {
		return err
	}
	for i, name := range segments {
		unlock, err := lock(ctx, ws)
		if err != nil {
			return err
		}
		writer, _, _ := strings.Cut(name, "-")
		followed := i+1 < len(segments) && strings.HasPrefix(segments[i+1], writer)
		// Decided before reading, or a last append could slip in between.
		finished := followed || abandoned(ws.Journal(), writer)
		err = drainSegment(ctx, st, filepath.Join(ws.Journal(), name), finished)
		unlock()
		if err != nil {
			return fmt.Errorf("drain the journal: %w", err)
		}
	}
	return nil
}

// lock takes a turn at the journal. Whoever waits holds the door, or a busy server would always be back first.
func lock(ctx context.Context, ws workspace.Dir) (unlock func(), err error) {
	enter, err := ws.Lock(ctx, "drain-door")
	if err != nil {
		return nil, err
	}
	defer enter()
	return ws.Lock(ctx, "drain")
}

// list returns the segments, oldest first.
func list(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".log") {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// abandoned reports whether a writer has ended, and if so removes its lock.
func abandoned(dir, writer string) bool {
	lock := flock.New(lockPath(dir, writer))
	free, _ := lock.TryLock() // in doubt, the segment stays
	if free {
		_ = lock.Unlock()
		_ = os.Remove(lock.Path())
	}
	return free
}

func drainSegment(ctx context.Context, st *store.Store, path string, finished bool) error {
	segment := filepath.Base(path)
	offset, err := store.JournalOffset(ctx, st, segment)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) { // another drain had its turn first
		return nil
	}
	var torn bool
	if err == nil && offset < info.Size() {
		torn, err = drainFrames(ctx, st, path, segment, offset, info.Size())
	}
	if err != nil || !finished {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return st.Update(ctx, func(tx *store.Tx) (err error) {
		if torn { // nothing will complete it
			err = tx.AddLoss(ctx, "journal entry cut short", 1)
		}
		return errors.Join(err, tx.DeleteJournalOffset(ctx, segment))
	})
}

// drainFrames stops at a torn frame, which may still be being written, and reports whether it did.
func drainFrames(ctx context.Context, st *store.Store, path, segment string, offset, end int64) (torn bool, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }()
	defer inflight.Process.Overdraw(2 * (end - offset)).Release() // the frames, and what they compress to
	r := &reader{from: file, offset: offset, end: end}
	// While one chunk is stored, the next is read.
	next := make(chan chunk, 1)
	next <- r.read()
	for {
		c := <-next
		if c.err != nil {
			return false, c.err
		}
		if c.last {
			return c.torn, c.store(ctx, st, segment)
		}
		go func() { next <- r.read() }()
		if err := c.store(ctx, st, segment); err != nil {
			<-next // the file must stay open until that read has ended
			return false, err
		}
	}
}
