package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"

	"whet/internal/trace"
)

// Tx is a write transaction on the process's one writing connection.
type Tx struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	direct     map[string]driver.Stmt // Exec's
	values     []driver.NamedValue
	rows       int   // that Put was given in this transaction
	logPages   int64 // as fitLog last set it
	seq        int64 // the last sequence number taken, or 0 if none was
}

// Update runs fn in a transaction and commits if it returns nil. Every other
// writer on the workspace waits meanwhile, so fn must be short.
func (s *Store) Update(ctx context.Context, fn func(*Tx) error) (err error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	tx := s.writer
	if err := whileBusy(ctx, func() error { return tx.Run(ctx, "BEGIN IMMEDIATE") }); err != nil {
		if ctx.Err() != nil {
			return err
		}
		return fmt.Errorf("write to %s: %w", s.path, err)
	}
	s.writing.Store(true)
	defer s.writing.Store(false)
	committed := false
	defer func() {
		if !committed {
			_, _ = tx.Exec(ctx, "ROLLBACK") // SQLite may have rolled back already
		}
	}()
	tx.seq, tx.rows = 0, 0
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
// It goes straight to the driver, since database/sql adds a tenth to the cost of storing a call.
func (tx *Tx) Exec(ctx context.Context, query string, args ...any) (changed int64, err error) {
	ctx = context.WithoutCancel(ctx)
	values := tx.values[:0]
	defer func() { clear(values); tx.values = values }()
	for i, arg := range args {
		if arg, err = driverValue(arg); err != nil {
			return 0, fmt.Errorf("argument %d: %w", i+1, err)
		}
		values = append(values, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	err = tx.conn.Raw(func(conn any) (err error) {
		stmt, ok := tx.direct[query]
		if !ok {
			if stmt, err = conn.(driver.Conn).Prepare(query); err != nil {
				return err
			}
			tx.direct[query] = stmt
		}
		result, err := stmt.(driver.StmtExecContext).ExecContext(ctx, values)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

// driverValue converts an argument as database/sql would, and the commonest without reflection.
func driverValue(arg any) (driver.Value, error) {
	switch v := arg.(type) {
	case string, int64, bool, []byte:
		return arg, nil
	case int:
		return int64(v), nil
	case trace.Hash:
		return v.Value()
	}
	return driver.DefaultParameterConverter.ConvertValue(arg)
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

func (tx *Tx) close() error {
	for _, stmt := range tx.statements {
		_ = stmt.Close()
	}
	_ = tx.conn.Raw(func(any) error { // it fails only if the connection is closed already
		for _, stmt := range tx.direct {
			_ = stmt.Close()
		}
		return nil
	})
	return tx.conn.Close()
}
