package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// longestWait is how long a write waits for another process's.
	longestWait = 30 * time.Second
	// busyWait is how much of that is spent inside SQLite at a time, where nothing can interrupt it.
	busyWait = 50 * time.Millisecond
)

var (
	// ErrBusy means that another writer holds the store, and the caller would not wait.
	ErrBusy = errors.New("another process is holding the store")
	// ErrReadOnly refuses a write to a store that was opened for reading.
	ErrReadOnly = errors.New("the workspace is read-only; `whet backup NEW` makes a copy that can be written to")
)

// lock takes this process's turn to write.
func (s *Store) lock(ctx context.Context) (unlock func(), err error) {
	if s.readOnly {
		return nil, ErrReadOnly
	}
	select {
	case s.turn <- struct{}{}:
		return func() { <-s.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// whileBusy tries again for as long as another process holds the store, up to longestWait or the end of ctx.
func whileBusy(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(longestWait); ctx.Err() == nil; {
		if err := try(); code(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
		time.Sleep(time.Millisecond) // some locks SQLite does not wait for at all
	}
	return context.Cause(ctx)
}

// UpdateSoon is Update for an agent that is waiting. It returns ErrBusy if the store is not free within a moment.
func (s *Store) UpdateSoon(ctx context.Context, fn func(*Tx) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 4*busyWait, ErrBusy)
	defer cancel()
	return s.Update(ctx, fn)
}

// UpdateUnlessHeld is Update that returns ErrBusy behind a writer that has stopped committing.
func (s *Store) UpdateUnlessHeld(ctx context.Context, fn func(*Tx) error) error {
	return s.UnlessHeld(ctx, 10*busyWait, func(ctx context.Context) error { return s.Update(ctx, fn) })
}

// GoFirst has this process's bulk writes wait until done is called, and no longer than limit. Otherwise each small
// write would wait for a whole large one. It returns once the write in progress has ended.
func (s *Store) GoFirst(ctx context.Context, limit time.Duration) (done func()) {
	ctx, done = context.WithTimeout(ctx, limit)
	s.first.Store(&ctx)
	if unlock, err := s.lock(ctx); err == nil {
		unlock()
	}
	return done
}

// UpdateBulk is Update for one of many large transactions in a row.
func (s *Store) UpdateBulk(ctx context.Context, fn func(*Tx) error) error {
	if first := s.first.Load(); first != nil {
		<-(*first).Done()
	}
	return s.Update(ctx, func(tx *Tx) error {
		if err := fn(tx); err != nil {
			return err
		}
		return tx.fitLog(ctx)
	})
}

// Unavailable reports whether a write failed because the store is held or cannot be written to, and not by its own fault.
func Unavailable(err error) bool { return errors.Is(err, ErrBusy) || Unusable(err) }

// UnlessHeld runs work, and ends its context once some writer has held the store for patience with no commit.
// Work that waits behind writers who are getting on, such as another process's drain, goes on however long it takes.
func (s *Store) UnlessHeld(ctx context.Context, patience time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if s.waitUntilHeld(ctx, patience) {
			cancel(ErrBusy)
		}
	}()
	err := work(ctx)
	cancel(nil)
	<-watched
	if err != nil && errors.Is(context.Cause(ctx), ErrBusy) {
		return fmt.Errorf("%w, so the latest calls and edits are not in it yet", ErrBusy)
	}
	return err
}

func (s *Store) waitUntilHeld(ctx context.Context, patience time.Duration) bool {
	var watcher *Watcher
	for moved := time.Now(); ; {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(busyWait):
		}
		if watcher == nil { // most work has ended by now
			var err error
			if watcher, err = s.Watch(ctx); err != nil {
				return false
			}
			defer func() { _ = watcher.Close() }()
		}
		if changed, err := watcher.Changed(ctx); changed || err != nil || s.writing.Load() {
			moved = time.Now()
		}
		if time.Since(moved) < patience {
			continue
		}
		if err := s.UpdateSoon(ctx, func(*Tx) error { return nil }); errors.Is(err, ErrBusy) && !s.writing.Load() {
			return true
		}
		moved = time.Now()
	}
}
