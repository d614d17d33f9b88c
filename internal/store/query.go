package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Querier is a Store or a Tx.
type Querier interface {
	Query(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// ErrNotFound means that no row matched.
var ErrNotFound = errors.New("not found")

// All reads every row into a T. fields returns where in a T each column goes.
func All[T any](ctx context.Context, q Querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// One is All for the first row, or ErrNotFound.
func One[T any](ctx context.Context, q Querier, fields func(*T) []any, query string, args ...any) (T, error) {
	all, err := All(ctx, q, fields, query, args...)
	if len(all) == 0 {
		var zero T
		return zero, cmp.Or(err, ErrNotFound)
	}
	return all[0], nil
}

// Column is All for a query of one column.
func Column[T any](ctx context.Context, q Querier, query string, args ...any) ([]T, error) {
	return All(ctx, q, func(v *T) []any { return []any{v} }, query, args...)
}

// Value is One for a query of one column.
func Value[T any](ctx context.Context, q Querier, query string, args ...any) (T, error) {
	return One(ctx, q, func(v *T) []any { return []any{v} }, query, args...)
}

// List passes values as one argument, for `IN (SELECT value FROM json_each(?))`.
func List(values []string) string {
	data, _ := json.Marshal(append([]string{}, values...)) // strings always encode
	return string(data)
}

// Millis is a time as the store keeps it. The zero time is NULL.
func Millis(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMilli()
}

// Time scans what Millis stored into t.
func Time(t *time.Time) sql.Scanner { return (*timeScanner)(t) }

type timeScanner time.Time

func (t *timeScanner) Scan(src any) error {
	*t = timeScanner{}
	if ms, ok := src.(int64); ok {
		*t = timeScanner(time.UnixMilli(ms).UTC())
	}
	return nil
}

// Only returns the one thing that a person's id found, or an error that says how to find the right id.
func Only[T any](found []T, err error, noun, id, listCommand string) (T, error) {
	var zero T
	switch {
	case err != nil:
		return zero, err
	case len(found) == 0 || id == "":
		return zero, fmt.Errorf("%s %q %w; `%s` lists them", noun, id, ErrNotFound, listCommand)
	case len(found) > 1:
		return zero, fmt.Errorf("%s %q %w: several ids start so; give more of it", noun, id, ErrNotFound)
	}
	return found[0], nil
}
