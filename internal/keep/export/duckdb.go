package export

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"whet/internal/store"
)

var duckTypes = map[string]string{"text": "VARCHAR", "integer": "BIGINT", "real": "DOUBLE", "time": "TIMESTAMPTZ"}

// emptyDuckView stands in for a view that has no file yet, since DuckDB refuses a pattern that matches none.
func (j *job) emptyDuckView(name string) (string, error) {
	v, err := j.emptyView(name)
	if err != nil {
		return "", err
	}
	columns, err := j.columnTypes(v)
	for i, kind := range columns {
		columns[i] = "NULL::" + duckTypes[kind] + ` AS "` + v.columns[i] + `"`
	}
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS SELECT %s WHERE false;\n", name, strings.Join(columns, ", ")), err
}

// duckViews writes views.sql, which gives DuckDB a view for each folder, with the columns of Whet's own view.
func (j *job) duckViews(archive bool) error {
	out, err := filepath.Abs(j.Out)
	if err != nil {
		return err
	}
	views, err := store.Views(j.ctx, j.st)
	if err != nil {
		return err
	}
	var sql strings.Builder
	sql.WriteString("-- duckdb -init views.sql. If this folder moves, change the paths.\n")
	for _, name := range views {
		var fullest, statement string
		for _, a := range archived {
			if archive && a.view == name {
				fullest = a.fullest
			}
		}
		folder := filepath.Join(out, name)
		if _, statErr := os.Stat(folder); statErr == nil {
			statement, err = j.duckView(name, folder, fullest)
		} else if fullest != "" {
			statement, err = j.emptyDuckView(name)
		}
		if err != nil {
			return err
		}
		sql.WriteString(statement)
	}
	return j.create("views.sql", func(w *bufio.Writer, _ func()) error {
		_, err := w.WriteString(sql.String())
		return err
	})
}

// duckView reads the files in a folder. fullest, if set, orders the copies of a row, of which the first is kept.
func (j *job) duckView(name, folder, fullest string) (string, error) {
	v, err := j.emptyView(name)
	files := strings.ReplaceAll(filepath.ToSlash(filepath.Join(folder, "**", "*.parquet")), "'", "''")
	sql := fmt.Sprintf(`CREATE OR REPLACE VIEW %s AS SELECT "%s"`, name, strings.Join(v.columns, `", "`))
	sql += fmt.Sprintf("\n  FROM read_parquet('%s', union_by_name = true, hive_partitioning = false, filename = true)", files)
	if fullest != "" {
		sql += fmt.Sprintf("\n  QUALIFY row_number() OVER (PARTITION BY id ORDER BY %s, parse_filename(filename) DESC) = 1", fullest)
	}
	return sql + ";\n", err
}
