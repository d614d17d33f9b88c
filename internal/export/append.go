package export

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"whet/internal/store"
	"whet/internal/trace"
)

// archived lists the views in an archive. Each has a query for the agent, day and id of its rows
// that changed after a point in the sequence, and the order in which the fullest copy of a row comes first.
var archived = []struct{ view, changed, fullest string }{
	{"conversations", "SELECT agent, started_at, id FROM conversation WHERE seq > ?1", "outcome IS NULL, ended_at DESC"},
	{"turns", "SELECT t.agent, t.started_at, t.id" + changedTurns, "calls DESC, tool_calls DESC"},
	{"calls", "SELECT t.agent, x.started_at, x.id" + strings.Replace(changedTurns, " WHERE", " CROSS JOIN call x ON x.turn_id = t.id WHERE x.seq > ?1 AND", 1), "output_tokens DESC NULLS LAST"},
	{"tool_calls", "SELECT t.agent, t.started_at, x.id" + strings.Replace(changedTurns, " WHERE", " CROSS JOIN tool_call x ON x.turn_id = t.id WHERE x.seq > ?1 AND", 1), "result IS NULL"},
	{"events", "SELECT agent, at, id FROM event WHERE seq > ?1", "id"},
}

const changedTurns = " FROM conversation c CROSS JOIN turn t ON t.conversation_id = c.id WHERE c.seq > ?1 AND t.seq > ?1"

// Append adds to an archive, partitioned by agent and date, the rows that changed after a point in the sequence.
// Files are only ever added, so any number of writers may share it. Its DuckDB views count each row once.
func Append(ctx context.Context, st *store.Store, out string, after int64) error {
	j, part := &job{Options: Options{Out: out}, ctx: ctx, st: st}, "part-"+trace.NewID()
	for _, a := range archived {
		type partition struct{ agent, date, ids string }
		partitions, err := store.All(ctx, st, func(p *partition) []any { return []any{&p.agent, &p.date, &p.ids} },
			"WITH changed(agent, at, id) AS ("+a.changed+") SELECT agent, date(at / 1000, 'unixepoch'), json_group_array(id) FROM changed GROUP BY 1, 2", after)
		if err != nil {
			return err
		}
		for _, p := range partitions {
			folder := filepath.Join("agent="+strings.ReplaceAll(url.QueryEscape(p.agent), "+", "%20"), "date="+p.date)
			if err := j.appendParquet(filepath.Join(a.view, folder, part+".parquet"), a.view, p.ids); err != nil {
				return err
			}
			switch name := filepath.Join("jsonl", folder, part); a.view {
			case "conversations":
				err = j.appendJSONL(name+".jsonl", p.ids)
			case "events":
				err = j.appendLooseEvents(name+"-events.jsonl", p.ids)
			}
			if err != nil {
				return err
			}
		}
	}
	if len(j.files) == 0 {
		return nil
	}
	return j.duckViews(true)
}

func (j *job) appendParquet(name, viewName, ids string) (err error) {
	v := view{name: viewName, from: " FROM " + viewName + " WHERE id IN (SELECT value FROM json_each(?))", args: []any{ids}}
	if v.columns, err = store.Column[string](j.ctx, j.st, "SELECT name FROM pragma_table_info(?)", viewName); err != nil {
		return err
	}
	types, err := j.columnTypes(v)
	if err != nil {
		return err
	}
	return j.parquetFile(name, v, types)
}

func (j *job) appendJSONL(name, list string) error {
	var ids []string
	if err := json.Unmarshal([]byte(list), &ids); err != nil {
		return err
	}
	return j.create(name, func(w *bufio.Writer, _ func()) (err error) {
		a := archiver{job: j, out: json.NewEncoder(w)}
		for _, id := range ids {
			if err := a.conversation(id); err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
		return nil
	})
}

// appendLooseEvents writes those of the events that no conversation's line carries.
func (j *job) appendLooseEvents(name, ids string) error {
	const loose = "id IN (SELECT value FROM json_each(?)) AND +conversation_id = ''"
	if found, err := store.Value[bool](j.ctx, j.st, "SELECT count(*) > 0 FROM event WHERE "+loose, ids); err != nil || !found {
		return err
	}
	return j.create(name, func(w *bufio.Writer, _ func()) error {
		return archiver{job: j, out: json.NewEncoder(w)}.remarks(trace.Batch{}, loose, ids)
	})
}

var duckTypes = map[string]string{"text": "VARCHAR", "integer": "BIGINT", "real": "DOUBLE", "time": "TIMESTAMPTZ"}

// emptyDuckView stands in for a view that has no file yet, since DuckDB refuses a pattern that matches none.
func (j *job) emptyDuckView(name string) (sql string, err error) {
	v := view{name: name, from: " FROM " + name + " WHERE 0"}
	if v.columns, err = store.Column[string](j.ctx, j.st, "SELECT name FROM pragma_table_info(?)", name); err != nil {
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
	var sql strings.Builder
	sql.WriteString("-- duckdb -init views.sql. If this folder moves, change the paths.\n")
	for _, a := range archived {
		if _, absent := os.Stat(filepath.Join(out, a.view)); absent != nil && err == nil {
			var empty string
			empty, err = j.emptyDuckView(a.view)
			sql.WriteString(empty)
		}
	}
	for _, name := range views {
		if _, absent := os.Stat(filepath.Join(out, name)); absent != nil || err != nil {
			continue
		}
		var columns []string
		columns, err = store.Column[string](j.ctx, j.st, `SELECT '"' || name || '"' FROM pragma_table_info(?)`, name)
		files := strings.ReplaceAll(filepath.ToSlash(filepath.Join(out, name, "**", "*.parquet")), "'", "''")
		fmt.Fprintf(&sql, "CREATE OR REPLACE VIEW %s AS SELECT %s\n  FROM read_parquet('%s', union_by_name = true, hive_partitioning = false, filename = true)",
			name, strings.Join(columns, ", "), files)
		for _, a := range archived {
			if archive && a.view == name {
				fmt.Fprintf(&sql, "\n  QUALIFY row_number() OVER (PARTITION BY id ORDER BY %s, parse_filename(filename) DESC) = 1", a.fullest)
			}
		}
		sql.WriteString(";\n")
	}
	return errors.Join(err, j.create("views.sql", func(w *bufio.Writer, _ func()) error {
		_, err := w.WriteString(sql.String())
		return err
	}))
}
