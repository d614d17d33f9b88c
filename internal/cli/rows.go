package cli

import (
	"context"
	"slices"
	"strings"

	"whet/internal/app"
	"whet/internal/store"
)

// printRows prints a list: all of each row as JSON, or else a table of some columns.
func (s *session) printRows(rows []store.Row, whenEmpty string, columns ...string) error {
	switch {
	case s.json:
		return s.out.json(rows)
	case len(rows) == 0:
		s.notes.line("%s", whenEmpty)
		return nil
	}
	header, cells := make([]string, len(columns)), make([][]string, len(rows))
	for i, column := range columns {
		header[i] = strings.ToUpper(strings.ReplaceAll(column, "_", " "))
		for j, row := range rows {
			cells[j] = append(cells[j], row.Get(column))
		}
	}
	s.out.table(header, cells)
	return nil
}

// printRow prints one row of a view as JSON.
func (s *session) printRow(ctx context.Context, a *app.App, view, id string) error {
	row, err := store.RowByID(ctx, a.Store, view, id)
	if err != nil {
		return err
	}
	return s.out.json(row)
}

// oneOf checks a flag that may also be empty.
func oneOf(flag, value string, allowed ...string) error {
	if value != "" && !slices.Contains(allowed, value) {
		return usagef("--%s cannot be %q; use %s", flag, value, strings.Join(allowed, ", "))
	}
	return nil
}
