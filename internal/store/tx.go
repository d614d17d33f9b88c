package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// Tx is a write transaction on the process's one writing connection.
type Tx struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	seq        int64 // the last sequence number taken, or 0 if none was
}

// Update runs fn in a transaction and commits if it returns nil. Every other
// writer on the workspace waits meanwhile, so fn must be short.
func (s *Store) Update(ctx context.Context, fn func(*Tx) error) (err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	tx := s.writer
	if _, err := tx.Exec(ctx, "BEGIN IMMEDIATE"); err != nil {
		return fmt.Errorf("write to %s: %w", s.path, err)
	}
	committed := false
	defer func() {
		if !committed {
			_, _ = tx.Exec(ctx, "ROLLBACK") // SQLite may have rolled back already
		}
	}()
	tx.seq = 0
	if err := fn(tx); err != nil {
		return err
	}
	if tx.seq != 0 {
		_, err = tx.Exec(ctx, "UPDATE settings SET value = ? WHERE name = 'seq'", tx.seq)
	}
	if err == nil {
		_, err = tx.Exec(ctx, "COMMIT")
	}
	if err != nil {
		return fmt.Errorf("write to %s: %w", s.path, err)
	}
	committed = true
	return nil
}

func (tx *Tx) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt, ok := tx.statements[query]; ok {
		return stmt, nil
	}
	stmt, err := tx.conn.PrepareContext(ctx, query)
	if err == nil {
		tx.statements[query] = stmt
	}
	return stmt, err
}

// Exec runs one statement and returns how many rows it changed. As with Query, the statement is kept.
func (tx *Tx) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	ctx = context.WithoutCancel(ctx)
	stmt, err := tx.prepare(ctx, query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Run is Exec for callers that do not need the count.
func (tx *Tx) Run(ctx context.Context, query string, args ...any) error {
	_, err := tx.Exec(ctx, query, args...)
	return err
}

// Query reads inside the transaction.
func (tx *Tx) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	ctx = context.WithoutCancel(ctx)
	stmt, err := tx.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(ctx, args...)
}

// NextSeq takes the next sequence number. Numbers are committed in order, so a cursor over them misses nothing.
func (tx *Tx) NextSeq(ctx context.Context) (seq int64, err error) {
	if tx.seq == 0 {
		if tx.seq, err = Seq(ctx, tx); err != nil {
			return 0, err
		}
	}
	tx.seq++
	return tx.seq, nil
}

// Seq returns the last committed sequence number.
func Seq(ctx context.Context, q Querier) (int64, error) {
	return Value[int64](ctx, q, "SELECT value FROM settings WHERE name = 'seq'")
}

// ArmKey returns the workspace's key for drawing arms.
func ArmKey(ctx context.Context, q Querier) ([]byte, error) {
	return Value[[]byte](ctx, q, "SELECT value FROM settings WHERE name = 'arm_key'")
}

// Cursor returns the named cursor's position, which starts at 0.
func Cursor(ctx context.Context, q Querier, name string) (int64, error) {
	position, err := Value[int64](ctx, q, "SELECT position FROM cursors WHERE name = ?", name)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return position, err
}

// SetCursor moves a cursor. A stage calls it in the transaction that holds its results.
func (tx *Tx) SetCursor(ctx context.Context, name string, position int64) error {
	return tx.Run(ctx, "INSERT OR REPLACE INTO cursors VALUES (?, ?)", name, position)
}

// DeleteCursor forgets a cursor.
func (tx *Tx) DeleteCursor(ctx context.Context, name string) error {
	return tx.Run(ctx, "DELETE FROM cursors WHERE name = ?", name)
}

const erasureCursor = "erasure"

// NoteErasure belongs in every transaction that deletes blobs or nodes: a running proxy must stop referring to them.
func (tx *Tx) NoteErasure(ctx context.Context) error {
	seq, err := tx.NextSeq(ctx)
	if err != nil {
		return err
	}
	return tx.SetCursor(ctx, erasureCursor, seq)
}

// Erasure returns a number that NoteErasure changes.
func Erasure(ctx context.Context, q Querier) (int64, error) { return Cursor(ctx, q, erasureCursor) }
