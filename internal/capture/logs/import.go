package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet/internal/capture/assemble"
	"whet/internal/config"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/trace"
)

// Options says how to import.
type Options struct {
	Agent  string  // overrides every name that the logs give
	Format *Format // nil to detect it for each file
	Map    FieldMap
	Dates  DateOrder
	Stdin  io.Reader // read for the path "-"
	// Session is the client's id for a session whose transcript does not state one, as Cursor's do not.
	Session string
	// Progress, if set, is called now and then with the bytes read and their total, which is 0 if unknown.
	Progress func(done, total int64)

	follower *follower // set while files are still being written, so that an unfinished last record is no damage
}

// Report says what an import read and what it skipped.
type Report struct {
	Files   int            `json:"files"`
	Formats map[string]int `json:"formats"` // files by format
	Records int            `json:"records"`
	Agents  []string       `json:"agents"`
	// Added counts what was not stored before.
	Added store.Added `json:"added"`
	// Forgotten counts the turns that were left out because of `whet forget`.
	Forgotten int `json:"forgotten"`
	// Damaged counts the records that could not be read. Skipped lists the first of them.
	Damaged int    `json:"damaged"`
	Skipped []Skip `json:"skipped"`
	// Ignored counts, by kind, the records that hold no traffic.
	Ignored    map[string]int `json:"ignored"`
	EmptyFiles int            `json:"empty_files"`
	// Unread counts what may be traffic, and was not understood.
	Unread []Unread `json:"unread"`
}

// Skip is a file, or with a Line one record, that was left out.
type Skip struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Reason string `json:"reason"`
}

// ErrStopped means that some of what was read has not been stored.
var ErrStopped = errors.New("import stopped; run it again to add the rest")

// maxListed bounds a report's lists for a file that is wrong throughout.
const maxListed = 1000

// importer is one run of Import. It reads on the caller's goroutine and writes on another.
type importer struct {
	st       *store.Store
	cfg      *config.Config
	opts     Options
	redactor *redact.Redactor
	rows     *assemble.Assembler
	batches  chan *trace.Batch
	report   Report
	fail     context.CancelCauseFunc

	read, total int64
	aliases     map[string]string // those made in this run, which the store may not have yet
	streams     map[string][]*period
}

func newImporter(st *store.Store, cfg *config.Config, opts Options, fail context.CancelCauseFunc) *importer {
	im := &importer{
		st: st, cfg: cfg, opts: opts, redactor: redact.New(cfg.Redact), batches: make(chan *trace.Batch, 1), fail: fail,
		report:  Report{Formats: map[string]int{}, Ignored: map[string]int{}, Agents: []string{}, Skipped: []Skip{}},
		aliases: map[string]string{}, streams: map[string][]*period{},
	}
	im.report.Unread = []Unread{}
	im.rows = im.newRows()
	im.rows.Watch = im.unreadParts
	return im
}

// Import reads files, folders and "-". A path that cannot be imported is an
// error, returned with the report after the other paths have been read. A file
// in no known format inside a folder is only skipped.
func Import(ctx context.Context, st *store.Store, cfg *config.Config, paths []string, opts Options) (Report, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	im := newImporter(st, cfg, opts, fail)
	written := make(chan store.Added)
	go func() { written <- im.write(ctx) }()

	var errs []error
	listed := make([][]string, len(paths))
	for i, path := range paths {
		var err error
		listed[i], err = im.list(path)
		errs = append(errs, err)
	}
	for i, path := range paths {
		if errs[i] == nil {
			errs[i] = im.importPath(ctx, path, listed[i])
		}
	}
	im.batches <- im.rows.Take()
	close(im.batches)
	im.report.Added.Add(<-written)
	slices.Sort(im.report.Agents)
	if err := context.Cause(ctx); err != nil {
		return im.report, fmt.Errorf("%w: %w", ErrStopped, err)
	}
	if opts.follower != nil {
		opts.follower.commit()
	} else if im.report.Damaged > 0 && len(im.report.Agents) == 0 {
		errs = append(errs, errors.New("no record could be read; mend what is named above, and import again"))
	}
	return im.report, errors.Join(errs...)
}

func (im *importer) newRows() *assemble.Assembler { return assemble.New(im.redactor, im.cfg) }

func (im *importer) write(ctx context.Context) (total store.Added) {
	for b := range im.batches {
		if b.Rows() == 0 || ctx.Err() != nil {
			continue
		}
		turns := len(b.Turns)
		added, err := im.st.Write(ctx, b)
		if err != nil {
			im.fail(err)
			continue
		}
		total.Add(added)
		im.report.Forgotten += turns - len(b.Turns) // no other goroutine touches this field
	}
	return total
}

// pace hands over the rows if enough have gathered, and reports whether to go on.
func (im *importer) pace(ctx context.Context) bool {
	if im.rows.Full() {
		im.batches <- im.rows.Take()
	}
	return ctx.Err() == nil
}

// list returns the files that path names, and adds their sizes to the total.
func (im *importer) list(path string) (files []string, err error) {
	if path == "-" {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: no such file or folder", path)
	} else if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		im.total += info.Size()
		return []string{path}, nil
	}
	root := filepath.Clean(path) + string(filepath.Separator) // so that a link to a folder is followed
	absolute, _ := filepath.Abs(path)                         // without it, no file is passed over
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			im.skip(name, err.Error())
		case name != root && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return filepath.SkipDir
			}
		case !entry.IsDir() && !besideTranscripts(absolute, strings.TrimPrefix(name, root)):
			if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
				files = append(files, name)
				im.total += info.Size()
			} else {
				im.skip(name, "not a regular file; name it on the command line to read it")
			}
		}
		return nil
	})
	return files, err
}

func (im *importer) skip(name, reason string) {
	im.report.Skipped = append(im.report.Skipped, Skip{File: name, Reason: reason})
}

func (im *importer) importPath(ctx context.Context, path string, files []string) error {
	var errs []error
	before, skipped := im.report.Files+im.report.EmptyFiles, 0
	for _, name := range files {
		if ctx.Err() != nil {
			return nil
		}
		err := im.importFile(ctx, name)
		if unknown, ok := errors.AsType[*unknownError](err); ok && name != path {
			im.skip(name, "not a known log format: found "+unknown.found)
			skipped++
		} else if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	if len(errs) == 0 && skipped > 0 && im.opts.follower == nil && im.report.Files+im.report.EmptyFiles == before {
		return fmt.Errorf("%s: no file in this folder is in a known log format; import one by name to see why, or what --map it needs", path)
	}
	return errors.Join(errs...)
}

func (im *importer) importFile(ctx context.Context, name string) error {
	f := &file{importer: im, ctx: ctx, name: "stdin", modified: time.Now()}
	source := im.opts.Stdin
	if name != "-" {
		opened, err := os.Open(name)
		if err != nil {
			return errors.Unwrap(err) // the caller names the file
		}
		defer func() { _ = opened.Close() }()
		f.name, source = name, opened
		if info, err := opened.Stat(); err == nil && info.Mode().IsRegular() {
			f.modified, f.whole = info.ModTime(), io.NewSectionReader(opened, 0, info.Size())
			f.path, _ = filepath.Abs(name)
			if im.opts.follower != nil {
				return f.follow(opened, info.Size())
			}
		}
	}
	return f.readAll(&countingReader{source, im}, func() {})
}

type countingReader struct {
	io.Reader
	im *importer
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.im.read += int64(n)
	if c.im.opts.Progress != nil {
		c.im.opts.Progress(c.im.read, c.im.total)
	}
	return n, err
}

// alias returns what name stands for, or "".
func (f *file) alias(name string) string {
	target, ok := f.aliases[name]
	if !ok {
		var err error
		if target, err = store.Alias(f.ctx, f.st, name); err != nil {
			f.fail(err)
		}
	}
	return target
}

func (f *file) setAlias(name, target string) {
	f.aliases[name] = target
	f.rows.Alias(name, target)
}
