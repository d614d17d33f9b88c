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

const readBuffer = 256 << 10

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
	if err == nil && offset < info.Size() {
		err = drainFrames(ctx, st, path, segment, offset, info.Size())
	}
	if err != nil || !finished {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return st.Update(ctx, func(tx *store.Tx) error { return tx.DeleteJournalOffset(ctx, segment) })
}

// drainFrames stops at a torn frame: it is still being written, or its reply was never acknowledged.
func drainFrames(ctx context.Context, st *store.Store, path, segment string, offset, end int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	unread := io.NewSectionReader(file, offset, end-offset)
	r := &reader{Reader: bufio.NewReaderSize(unread, int(min(unread.Size(), readBuffer))), offset: offset, end: end}
	// While one chunk is stored, the next is read.
	next := make(chan chunk, 1)
	next <- r.read()
	for {
		c := <-next
		if c.err != nil {
			return c.err
		}
		if c.last {
			return c.store(ctx, st, segment)
		}
		go func() { next <- r.read() }()
		if err := c.store(ctx, st, segment); err != nil {
			<-next // the file must stay open until that read has ended
			return err
		}
	}
}

// reader goes through a segment's frames, from offset to end.
type reader struct {
	*bufio.Reader
	offset, end int64
}

// chunk is the frames that one transaction stores.
type chunk struct {
	rows    trace.Batch
	damaged int64
	end     int64
	last    bool
	err     error
}

func (r *reader) read() (c chunk) {
	pins := newShared()
	for start := r.offset; !c.last && c.rows.Rows() < maxRows && r.offset-start < maxBytes; {
		b, size, err := readFrame(r, r.end-r.offset, pins)
		r.offset += size
		switch {
		case errors.Is(err, errDamaged):
			c.damaged++
		case err == nil:
			c.rows.Append(b)
		case !errors.Is(err, errTorn):
			return chunk{err: err}
		}
		c.last = r.offset == r.end || errors.Is(err, errTorn)
	}
	store.Compress(&c.rows)
	c.end = r.offset
	return c
}

func (c *chunk) store(ctx context.Context, st *store.Store, segment string) error {
	return st.Update(ctx, func(tx *store.Tx) error {
		if _, err := tx.Put(ctx, &c.rows); err != nil {
			return err
		}
		if c.damaged > 0 {
			if err := tx.AddLoss(ctx, "damaged journal entry", c.damaged); err != nil {
				return err
			}
		}
		return tx.SetJournalOffset(ctx, segment, c.end)
	})
}
