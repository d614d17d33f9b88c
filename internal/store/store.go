// Package store owns the SQLite connection, the migrations and the trace tables.
// Stages keep their own SQL and run it through Querier and Tx.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	_ "modernc.org/sqlite" // the driver
)

// Store is safe for concurrent use, and several processes may open the same file.
type Store struct {
	path string

	readers    *sql.DB
	statements sync.Map // query text to *sql.Stmt, on readers

	readOnly, immutable bool

	turn    chan struct{} // full while a goroutine uses the writer
	writing atomic.Bool   // it holds the file's write lock too
	writers *sql.DB
	first   atomic.Pointer[context.Context] // until it ends, bulk writes wait
	writer  *Tx
}

const maxReaders = 8

// Open opens the store at path, creating or migrating it as needed.
func Open(ctx context.Context, path string) (*Store, error) {
	s := &Store{path: path, turn: make(chan struct{}, 1)}
	if err := s.open(ctx); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return s, nil
}

func (s *Store) open(ctx context.Context) error {
	// SQLite would create the file readable by all, and gives its log the file's
	// mode. O_EXCL matters: closing a descriptor on a file in use drops its locks.
	if f, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
		_ = f.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	var err error
	// Compressed messages are often just over 2 KB, and would leave half of each 4 KB page empty.
	s.writers, err = sql.Open("sqlite", s.dsn("rw", busyWait, "page_size(8192)", "synchronous(NORMAL)", "cache_size(-32000)",
		"cache_spill(12000)", // a page that spills before its commit is written twice
		fmt.Sprintf("wal_autocheckpoint(%d)", logStep), fmt.Sprintf("journal_size_limit(%d)", logLimit(logStep))))
	if err != nil {
		return err
	}
	var conn *sql.Conn
	if err := whileBusy(ctx, func() (err error) { // the last process to close a store holds it for a moment
		conn, err = s.writers.Conn(ctx)
		return err
	}); err != nil {
		return err
	}
	s.writer = &Tx{conn: conn, statements: map[string]*sql.Stmt{}, direct: map[string]driver.Stmt{}}
	if err := whileBusy(ctx, func() error { return s.migrate(ctx) }); err != nil {
		return err
	}
	if s.readers, err = sql.Open("sqlite", s.dsn("ro", longestWait)); err != nil {
		return err
	}
	s.readers.SetMaxOpenConns(maxReaders)
	s.readers.SetMaxIdleConns(maxReaders)
	return nil
}

func (s *Store) dsn(mode string, wait time.Duration, pragmas ...string) string {
	path := filepath.ToSlash(s.path)
	if !strings.HasPrefix(path, "/") { // a Windows drive
		path = "/" + path
	}
	query := url.Values{"mode": {mode}, "_pragma": append(pragmas, fmt.Sprintf("busy_timeout(%d)", wait.Milliseconds()))}
	if s.immutable {
		query.Set("immutable", "1")
	}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String()
}

// Close closes every connection.
func (s *Store) Close() error {
	if unlock, err := s.lock(context.Background()); err == nil {
		defer unlock()
	}
	var errs []error
	if s.readers != nil {
		errs = append(errs, s.readers.Close())
	}
	if s.writer != nil {
		errs = append(errs, s.writer.close())
	}
	if s.writers != nil {
		errs = append(errs, s.writers.Close())
	}
	return errors.Join(errs...)
}

// Query reads committed data. The statement is prepared once and kept, so query must not vary with its arguments.
func (s *Store) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	cached, ok := s.statements.Load(query)
	if !ok {
		stmt, err := s.readers.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		if cached, ok = s.statements.LoadOrStore(query, stmt); ok {
			_ = stmt.Close()
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The driver spends a goroutine on each statement that can be cancelled, and these are short.
	return cached.(*sql.Stmt).QueryContext(context.WithoutCancel(ctx), args...)
}

// Watcher notices commits by any connection or process.
type Watcher struct {
	conn *sql.Conn
	seen int64
}

// Watch returns a Watcher, which must be closed.
func (s *Store) Watch(ctx context.Context) (*Watcher, error) {
	conn, err := s.readers.Conn(ctx)
	if err != nil {
		return nil, err
	}
	return &Watcher{conn: conn, seen: -1}, nil
}

// Changed reports whether anything was committed since it was last asked. The first answer is yes.
func (w *Watcher) Changed(ctx context.Context) (bool, error) {
	before := w.seen
	err := w.conn.QueryRowContext(ctx, "PRAGMA data_version").Scan(&w.seen)
	return w.seen != before, err
}

// Close releases the Watcher's connection.
func (w *Watcher) Close() error { return w.conn.Close() }
