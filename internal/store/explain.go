package store

import (
	"errors"
	"fmt"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff // the rest only refines it
	}
	return 0
}

// Damaged reports whether err says that the store's file is not sound.
func Damaged(err error) bool {
	return code(err) == sqlite3.SQLITE_CORRUPT || code(err) == sqlite3.SQLITE_NOTADB
}

// Unusable reports whether err blames the store's file or its disk.
func Unusable(err error) bool {
	switch code(err) {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return true
	}
	return Damaged(err)
}

// Explain adds the cause and the next step to an error of SQLite's that an operator can do something about.
func Explain(err error) error {
	var advice string
	switch c := code(err); {
	case Damaged(err):
		advice = "the store is damaged; put a backup's whet.db in its place and repeat any later `whet forget`, or move whet.db* away to start afresh"
	case c == sqlite3.SQLITE_FULL || c == sqlite3.SQLITE_IOERR:
		advice = "the disk is full or failing; free some space, and what is in the journal will be stored"
	case c == sqlite3.SQLITE_READONLY || c == sqlite3.SQLITE_CANTOPEN:
		advice = "the workspace cannot be written to; check its owner, its mode and its mount"
	case c == sqlite3.SQLITE_BUSY:
		advice = "another process has held the store for too long; try again when it has finished"
	default:
		return err
	}
	if strings.Contains(err.Error(), advice) {
		return err
	}
	return fmt.Errorf("%w: %s", err, advice)
}
