package journal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// A drain commits this often, so that other writers never wait long.
const (
	maxRows  = 10_000
	maxBytes = 8 << 20
)

// Drain moves everything that has been appended, by any process, into the store.
func Drain(ctx context.Context, ws workspace.Dir, st *store.Store) error {
	if segments, err := list(ws.Journal()); err != nil || len(segments) == 0 {
		return err
	}
	unlock, err := ws.Lock(ctx, "drain")
	if err != nil {
		return err
	}
	defer unlock()
	segments, err := list(ws.Journal())
	if err != nil {
		return err
	}
	for i, name := range segments {
		writer, _, _ := strings.Cut(name, "-")
		followed := i+1 < len(segments) && strings.HasPrefix(segments[i+1], writer)
		// Decided before reading, or a last append could slip in between.
		finished := followed || abandoned(ws.Journal(), writer)
		if err := drainSegment(ctx, st, filepath.Join(ws.Journal(), name), finished); err != nil {
			return fmt.Errorf("drain the journal: %w", err)
		}
	}
	return nil
}

// Size returns the bytes in all segments, some of which may be stored already.
func Size(ws workspace.Dir) (size int64) {
	segments, _ := list(ws.Journal()) // a drain reports what is wrong
	for _, name := range segments {
		if info, err := os.Stat(filepath.Join(ws.Journal(), name)); err == nil {
			size += info.Size()
		}
	}
	return size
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
	cursor := "journal:" + filepath.Base(path)
	offset, err := store.Cursor(ctx, st, cursor)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err == nil && offset < info.Size() {
		err = drainFrames(ctx, st, path, cursor, offset, info.Size())
	}
	if err != nil || !finished {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return st.Update(ctx, func(tx *store.Tx) error { return tx.DeleteCursor(ctx, cursor) })
}

// drainFrames stops at a torn frame: it is still being written, or its reply was never acknowledged.
func drainFrames(ctx context.Context, st *store.Store, path, cursor string, offset, end int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	r := bufio.NewReaderSize(io.NewSectionReader(file, offset, end-offset), int(min(end-offset, 256<<10)))
	for torn := false; !torn && offset < end; {
		var (
			batch   trace.Batch
			damaged int64
			pins    = newShared()
		)
		for start := offset; !torn && offset < end && batch.Rows() < maxRows && offset-start < maxBytes; {
			b, size, err := readFrame(r, end-offset, pins)
			switch offset += size; {
			case errors.Is(err, errTorn):
				torn = true
			case errors.Is(err, errDamaged):
				damaged++
			case err != nil:
				return err
			default:
				batch.Append(b)
			}
		}
		store.Compress(&batch)
		err := st.Update(ctx, func(tx *store.Tx) error {
			if _, err := tx.Put(ctx, &batch); err != nil {
				return err
			}
			if damaged > 0 {
				if err := tx.AddLoss(ctx, "damaged journal entry", damaged); err != nil {
					return err
				}
			}
			return tx.SetCursor(ctx, cursor, offset)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
