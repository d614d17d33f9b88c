package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Size returns the bytes of the store that are in use.
func Size(ctx context.Context, q Querier) (int64, error) {
	return Value[int64](ctx, q, "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
}

// The write-ahead log is copied into the store once it has some steps of pages.
const logStep, mostLogSteps = 6000, 4

// logLimit is the size to which a longer log is cut back.
func logLimit(pages int64) int64 { return pages*8192 + 16<<20 }

// heavyRows in one transaction mean that calls come by the thousand each second.
const heavyRows = 5000

// fitLog lets the log grow to a sixth of the store, under heavy traffic. The larger the store, the more pages a commit's
// random keys fall in, and a longer log has each of them copied fewer times.
func (tx *Tx) fitLog(ctx context.Context) error {
	stored, err := Value[int64](ctx, tx, "SELECT page_count FROM pragma_page_count")
	pages := logStep * min(max(stored/6/logStep, 1), mostLogSteps)
	if tx.rows < heavyRows {
		pages = logStep
	}
	if err != nil || pages == tx.logPages {
		return err
	}
	tx.logPages = pages
	_, err = tx.conn.ExecContext(ctx, fmt.Sprintf("PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d",
		pages, logLimit(pages)))
	return err
}

// Compact rewrites the file without what was deleted, and empties its log. Other writers wait meanwhile.
func (s *Store) Compact(ctx context.Context) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	run := func(statement string, args ...any) error {
		return whileBusy(ctx, func() error {
			_, err := s.writer.conn.ExecContext(ctx, statement, args...)
			return err
		})
	}
	if err := run("VACUUM"); err != nil {
		return fmt.Errorf("compact %s, which needs as much free disk as the file takes: %w", s.path, err)
	}
	for busy, deadline := 1, time.Now().Add(longestWait); busy != 0; time.Sleep(time.Millisecond) {
		var pages, moved int
		err := s.writer.conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &pages, &moved)
		if err != nil {
			return err
		} else if busy != 0 && time.Now().After(deadline) {
			return errors.New("a long query elsewhere holds old pages in whet.db-wal; run this again once it has ended")
		}
	}
	return run("DELETE FROM flag WHERE name = ?", string(litterInFreePages))
}

// CopyTo writes a consistent copy of the store to an empty file, while others go on writing.
func (s *Store) CopyTo(ctx context.Context, path string) error {
	_, err := s.readers.ExecContext(ctx, "VACUUM INTO ?", path)
	return err
}

// Check returns nil if the store's structure is sound.
func Check(ctx context.Context, q Querier) error {
	verdict, err := Value[string](ctx, q, "PRAGMA quick_check(1)")
	if err == nil && verdict != "ok" {
		err = fmt.Errorf("%w: %s", ErrUnsound, verdict)
	}
	return err
}

// CheckWritable returns nil if the store takes a write.
func (s *Store) CheckWritable(ctx context.Context) error {
	return s.Update(ctx, func(tx *Tx) error { return tx.Run(ctx, "UPDATE settings SET value = value WHERE name = 'seq'") })
}

// Shrink gives back the memory of SQLite's caches, which is outside Go's heap.
func (s *Store) Shrink(ctx context.Context) error {
	s.readers.SetMaxIdleConns(0)
	s.readers.SetMaxIdleConns(maxReaders)
	return s.UpdateSoon(ctx, func(tx *Tx) error { return tx.Run(ctx, "PRAGMA shrink_memory") })
}
