// Package export writes what is stored to files that other tools, and import, can read.
package export

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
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
		if file.Rows++; j.Progress != nil {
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

// eachView calls fn with every view, cut down to the chosen agent and time where it has columns for them.
func (j *job) eachView(fn func(view) error) error {
	names, err := store.Views(j.ctx, j.st)
	for _, name := range names {
		v := view{name: name, from: " FROM " + name + " WHERE 1"}
		if v.columns, err = store.Column[string](j.ctx, j.st, "SELECT name FROM pragma_table_info(?)", name); err != nil {
			return err
		}
		where := func(wanted bool, arg string, conditions ...[2]string) {
			if i := slices.IndexFunc(conditions, func(c [2]string) bool { return slices.Contains(v.columns, c[0]) }); wanted && i >= 0 {
				v.from, v.args = v.from+" AND "+conditions[i][0]+conditions[i][1], append(v.args, arg)
			}
		}
		where(j.Agent != "", j.Agent, [2]string{"agent", " = ?"}, [2]string{"change_id", " IN (SELECT id FROM change WHERE agent = ?)"})
		where(!j.Since.IsZero(), j.Since.UTC().Format("2006-01-02T15:04:05"), [2]string{"started_at", " >= ?"}, [2]string{"at", " >= ?"},
			[2]string{"call_id", " IN (SELECT id FROM calls WHERE started_at >= ?)"})
		if err := fn(v); err != nil {
			return err
		}
	}
	return err
}

func (j *job) eachRow(v view, fn func(store.Row) error) error {
	return store.EachRow(j.ctx, j.st, fn, "SELECT *"+v.from, v.args...)
}
