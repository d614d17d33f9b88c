// Package export writes what is stored to files that other tools, and import, can read.
package export

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet/internal/store"
)

// Format is one way to write an export. To add one, write it in a file of its own and list it in Formats.
type Format struct {
	Name, Doc string
	write     func(*job) error
}

// Formats lists every format. The first is the default.
var Formats = []Format{
	{"jsonl", "a folder a day, which `whet import` reads back whole", writeJSONL},
	{"csv", "a file per view, safe to open in a spreadsheet", writeCSV},
	{"parquet", "a folder per view", writeParquet},
}

// Options says what to export.
type Options struct {
	Format Format
	Out    string    // a folder
	Agent  string    // "" for all
	Since  time.Time // zero for all
	// Progress, if set, is told of each file as it grows.
	Progress func(File)
	Warn     func(string)
}

// File is one that was written.
type File struct {
	Path string `json:"path"`
	Rows int    `json:"rows"`
}

type job struct {
	Options
	ctx   context.Context
	st    *store.Store
	files []File
}

// Write exports, and replaces the files of an earlier export that have the same names.
func Write(ctx context.Context, st *store.Store, opts Options) ([]File, error) {
	if err := checkAgent(ctx, st, opts.Agent); err != nil {
		return nil, err
	}
	j := &job{Options: opts, ctx: ctx, st: st, files: []File{}}
	err := opts.Format.write(j)
	return j.files, err
}

// create writes a file that appears whole or not at all. fill calls wrote for each row.
func (j *job) create(name string, fill func(w *bufio.Writer, wrote func()) error) error {
	file := File{Path: filepath.Join(j.Out, name)}
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o700); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(file.Path), ".export-*")
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(tmp, 1<<16)
	err = fill(w, func() {
		file.Rows++
		if j.Progress != nil {
			j.Progress(file)
		}
	})
	if err = errors.Join(err, w.Flush(), tmp.Close()); err == nil {
		err = os.Rename(tmp.Name(), file.Path)
	}
	if err != nil {
		_ = os.Remove(tmp.Name())
		return err
	}
	j.files = append(j.files, file)
	return nil
}

// view is the chosen rows of one view.
type view struct {
	name    string
	columns []string
	from    string
	args    []any
}

// newView returns all of a view's rows.
func (j *job) newView(name string) (view, error) {
	columns, err := store.Column[string](j.ctx, j.st, "SELECT name FROM pragma_table_info(?)", name)
	return view{name, columns, " FROM " + name + " WHERE 1", nil}, err
}

// emptyView returns a view's columns, and none of its rows.
func (j *job) emptyView(name string) (view, error) {
	v, err := j.newView(name)
	v.from += " AND 0"
	return v, err
}

// narrowing is a condition, for a view that has its column.
type narrowing struct{ column, condition string }

var (
	byAgent = []narrowing{
		{"agent", "= ?"},
		{"change_id", "IN (SELECT id FROM change WHERE agent = ?)"},
		{"sweep_id", "IN (SELECT id FROM sweeps WHERE agent = ?)"},
	}
	byID   = []narrowing{{"id", "IN (SELECT value FROM json_each(?))"}}
	byTime = []narrowing{
		{"started_at", ">= ?"},
		{"at", ">= ?"},
		{"call_id", "IN (SELECT id FROM calls WHERE started_at >= ?)"},
	}
)

// narrow adds the first of the conditions that fits the view, if any does.
func (v *view) narrow(choices []narrowing, arg string) {
	for _, n := range choices {
		if slices.Contains(v.columns, n.column) {
			v.from += " AND " + n.column + " " + n.condition
			v.args = append(v.args, arg)
			return
		}
	}
}

// eachView calls fn with every view, cut down to the chosen agent and time where it has columns for them.
func (j *job) eachView(fn func(view) error) error {
	names, err := store.Views(j.ctx, j.st)
	if err != nil {
		return err
	}
	for _, name := range names {
		v, err := j.newView(name)
		if err != nil {
			return err
		}
		if j.Agent != "" {
			v.narrow(byAgent, j.Agent)
		}
		if !j.Since.IsZero() {
			v.narrow(byTime, j.Since.UTC().Format("2006-01-02T15:04:05"))
		}
		if err := fn(v); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) eachRow(v view, fn func(store.Row) error) error {
	return store.EachRow(j.ctx, j.st, fn, "SELECT *"+v.from, v.args...)
}

// checkAgent refuses a name under which nothing is stored.
func checkAgent(ctx context.Context, q store.Querier, name string) error {
	agents, err := store.Agents(ctx, q)
	if err != nil {
		return err
	}
	if name != "" && !slices.Contains(agents, name) {
		return fmt.Errorf("agent %q %w; there are %s", name, store.ErrNotFound, strings.Join(agents, ", "))
	}
	return nil
}
