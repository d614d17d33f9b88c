package logs

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
)

// pollEvery is how often files are looked at, unless reading them takes so long that resting is due.
const (
	pollEvery = 300 * time.Millisecond
	maxRest   = 10 * time.Second
)

// follower is what Follow remembers from one pass to the next.
type follower struct {
	places  map[string]place // by alias name
	changed map[string]place // in this pass
	told    map[string]bool  // the problems that have been reported
}

// place is how far a file has been read.
type place struct {
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Mark     mark   `json:"mark"`
	Print    string `json:"print,omitempty"` // of the bytes before the mark, which tells a new file under the old name
}

// mark is a point in a file of lines from which reading can be taken up again.
type mark struct {
	Offset int64  `json:"offset"`
	Line   int    `json:"line"`
	Nth    int    `json:"nth"`
	State  string `json:"state,omitempty"` // what the format must remember of the lines before
}

// markAt says that r and what follows can be read without what came before.
func (f *file) markAt(r record, state string) {
	if f.raw && r.offset > 0 {
		f.mark = mark{Offset: r.offset, Line: r.line, Nth: r.nth, State: state}
	}
}

// Follow imports paths, and then whatever is added to them, until ctx ends. tell gets
// the report of each pass that has news. What has been read is remembered in the store.
func Follow(ctx context.Context, st *store.Store, cfg func() *config.Config, paths []string, opts Options, tell func(Report, error)) {
	fo := &follower{places: map[string]place{}, told: map[string]bool{}}
	opts.follower = fo
	for ctx.Err() == nil {
		started := time.Now()
		fo.changed = map[string]place{}
		report, err := Import(ctx, st, cfg(), withRotated(paths), opts)
		if ctx.Err() != nil {
			return
		}
		report.Skipped = slices.DeleteFunc(report.Skipped, func(s Skip) bool { return fo.repeats(fmt.Sprint(s)) })
		if err != nil && fo.repeats(err.Error()) {
			err = nil
		}
		if report.Added != (store.Added{}) || len(report.Skipped) > 0 || err != nil {
			tell(report, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(max(pollEvery, 2*time.Since(started)), maxRest)):
		}
	}
}

// repeats reports whether a problem has been told, and notes that it now has.
func (fo *follower) repeats(problem string) bool {
	told := fo.told[problem]
	fo.told[problem] = true
	return told
}

// withRotated puts before each file those that it was rotated into, which may hold its last lines.
func withRotated(paths []string) (all []string) {
	for _, path := range paths {
		dir, name := filepath.Split(path)
		entries, _ := os.ReadDir(cmp.Or(dir, ".")) // Import says what is wrong with the path
		for _, e := range slices.Backward(entries) {
			if !e.IsDir() && e.Name() != name && rotation.ReplaceAllString(e.Name(), "") == name {
				all = append(all, dir+e.Name())
			}
		}
		all = append(all, path)
	}
	return all
}

// placeName covers the options, since other ones give other rows.
func (f *file) placeName() string {
	return "follow:" + trace.HashID(f.path, f.opts.Agent, fmt.Sprint(f.opts.Map, f.opts.Dates), cmp.Or(f.opts.Format, &Format{}).Name)
}

// follow reads what is new in a file.
func (f *file) follow(opened *os.File, size int64) error {
	fo, name := f.opts.follower, f.placeName()
	was, known := fo.places[name]
	if !known {
		_ = json.Unmarshal([]byte(f.alias(name)), &was) // without one, the file is read from its start
		fo.places[name] = was
	}
	now := place{Size: size, Modified: f.modified.UnixNano()}
	if was.Size == now.Size && was.Modified == now.Modified {
		f.report.EmptyFiles++
		return nil
	}
	var source io.Reader = io.NewSectionReader(opened, 0, size)
	if was.Mark.Offset == 0 { // else its start is read again only for the format, which is no progress
		source = &countingReader{source, f.importer}
	}
	err := f.readAll(source, func() { // the format is known, so skip to the mark
		if was.Mark.Offset == 0 || was.Mark.Offset > size || was.Print != fingerprint(opened, was.Mark.Offset) {
			return
		}
		f.text = bufio.NewReaderSize(io.NewSectionReader(opened, was.Mark.Offset, size-was.Mark.Offset), headSize)
		f.scanner = &scanner{r: f.text, file: opened, byLine: true, line: was.Mark.Line, offset: was.Mark.Offset}
		f.sample, f.scanned, f.mark = nil, was.Mark.Nth-1, was.Mark
	})
	now.Mark, now.Print = f.mark, fingerprint(opened, f.mark.Offset)
	fo.changed[name] = now
	if err == nil { // else a restart tries again, and says again what is wrong
		data, _ := json.Marshal(now) // numbers and strings always encode
		f.rows.Alias(name, string(data))
	}
	return err
}

// commit remembers a pass whose rows have all been stored.
func (fo *follower) commit() { maps.Copy(fo.places, fo.changed) }

// fingerprint hashes the first and the last bytes before end.
func fingerprint(r io.ReaderAt, end int64) string {
	var b strings.Builder
	size := min(end, 4096)
	for _, at := range []int64{0, end - size} {
		_, _ = io.Copy(&b, io.NewSectionReader(r, at, size)) // what cannot be read will not match
	}
	return trace.HashID(b.String())
}
