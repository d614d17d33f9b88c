package logs

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"whet/internal/inflight"
	"whet/internal/trace"
)

// Detection sees a file's first headSize bytes, and its first records up to these limits.
const (
	headSize      = 64 << 10
	sampleRecords = 32
	sampleBytes   = 4 << 20
)

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
	zipMagic  = []byte("PK\x03\x04")
)

// file is one log being read.
type file struct {
	*importer
	ctx      context.Context
	name     string // as the user would write it
	path     string // absolute, or "" for stdin
	modified time.Time
	whole    *io.SectionReader // nil unless it is a regular file
	format   *Format
	// isHeader, if set, knows the header of a table that is no log.
	isHeader func(gjson.Result) bool

	text    *bufio.Reader // decompressed, in UTF-8
	head    string
	scanner *scanner // nil if the file is not JSON
	table   *table   // set if it is CSV or TSV
	sample  []record // read, and not yet yielded
	scanned int
	// inside is the field whose list holds the records, if they are wrapped, and unwrapped counts them.
	inside    string
	unwrapped int
	raw       bool // offsets in the text are offsets in the file
	// mark is the last point from which reading again gives the same rows.
	mark mark
	err  error // what ended the records early
}

// readAll detects the format of source and reads it. ready is called in between.
func (f *file) readAll(source io.Reader, ready func()) error {
	done, err := f.open(source)
	defer done()
	if err != nil {
		return err
	}
	if f.err == nil && len(f.sample) == 0 && (f.scanner != nil || f.table != nil || strings.TrimSpace(f.head) == "") {
		f.report.EmptyFiles++
		return nil
	}
	f.format = f.detect()
	// Events are the one format without records. A format that was asked for may be of the wrong sort.
	if f.format == nil || (len(f.sample) == 0) != (f.format == &eventLog) {
		if f.err != nil {
			return f.err
		}
		return f.unknown()
	}
	f.report.Files++
	f.report.Formats[f.format.Name]++
	ready()
	return errors.Join(f.format.read(f), f.err)
}

// open decodes r and samples it. done releases the decoders.
func (f *file) open(r io.Reader) (done func(), err error) {
	done = func() {}
	f.text = bufio.NewReaderSize(r, headSize)
	raw := f.text
	switch magic, _ := f.text.Peek(len(zstdMagic)); {
	case bytes.HasPrefix(magic, gzipMagic):
		z, err := gzip.NewReader(f.text)
		if err != nil {
			return done, fmt.Errorf("damaged gzip data: %w", err)
		}
		f.text = bufio.NewReaderSize(z, headSize)
	case bytes.Equal(magic, zstdMagic):
		z, err := zstd.NewReader(f.text, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return done, fmt.Errorf("damaged zstd data: %w", err)
		}
		f.text, done = bufio.NewReaderSize(z, headSize), z.Close
	}
	magic, _ := f.text.Peek(len(zipMagic))
	zipped := bytes.Equal(magic, zipMagic)
	if zipped {
		if err := f.unzip(f.text == raw); err != nil {
			return done, err
		}
	}
	f.text = decoded(f.text)
	f.raw = f.text == raw
	head, err := f.text.Peek(headSize)
	f.head = string(head)
	if len(head) == 0 && !errors.Is(err, io.EOF) {
		return done, err
	}
	f.scanner = newScanner(f)
	if zipped { // its members stand end to end
		f.scanner = f.lines()
	} else if f.scanner == nil {
		f.table = newTable(f)
	}
	for size := 0; len(f.sample) < sampleRecords && size < sampleBytes; {
		r, ok := f.scan()
		if !ok {
			break
		}
		f.sample = append(f.sample, r)
		size += len(r.json.Raw)
	}
	return done, nil
}

// unzip goes on with what is in an Inspect log. inPlace says that the file on disk is the archive itself.
func (f *file) unzip(inPlace bool) error {
	archive := f.whole
	if archive == nil || !inPlace {
		data, err := io.ReadAll(io.LimitReader(f.text, maxRecord))
		if err != nil {
			return err
		}
		archive = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}
	z, err := zip.NewReader(archive, archive.Size())
	if err != nil {
		return &unknownError{found: "a zip file that is damaged or cut short",
			advice: fmt.Sprintf("copy it again; one over %d MB cannot be piped or packed", maxRecord>>20)}
	}
	members := inspectArchive(z)
	if members == nil {
		return &unknownError{found: "a zip file", advice: "unpack it first; only gzip and zstd are read directly"}
	}
	f.text = bufio.NewReaderSize(members, headSize)
	return nil
}

// scan reads one more record. An error other than the end of the file is left in f.err.
func (f *file) scan() (record, bool) {
	var (
		r   record
		err error
	)
	switch {
	case f.err == nil && f.scanner != nil:
		r, err = f.scanner.next()
	case f.err == nil && f.table != nil:
		r, err = f.table.next()
	default:
		return r, false
	}
	f.scanned++
	r.nth = f.scanned
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = stoppedAt(r.line, err)
	}
	return r, err == nil
}

func stoppedAt(line int, err error) error {
	return fmt.Errorf("cannot read past line %d: %w; what came before was imported", max(line, 1), err)
}

// records yields the file's readable records. It reports the damaged ones, and stores rows as they gather.
func (f *file) records() iter.Seq[record] {
	return func(yield func(record) bool) {
		// A server may be following logs beside its traffic. A file can wait for room, where a request cannot.
		claim := inflight.Process.Claim(math.MaxInt64)
		defer claim.Release()
		for f.pace(f.ctx) {
			for len(f.sample) == 0 {
				claim.Release()
				next, ok := f.scan()
				if !ok || claim.BuildFrom(f.ctx, next.json.Raw) != nil {
					return
				}
				f.sample = f.unwrap(next, maxItems)
			}
			r := f.sample[0]
			f.sample = f.sample[1:]
			if r.damage == cutOff && f.opts.follower != nil {
				return
			}
			f.report.Records++
			if r.damage != "" {
				f.damaged(r.line, r.damage)
			} else if !yield(r) {
				return
			}
		}
	}
}

// damaged reports a record that should have been read and could not be.
func (f *file) damaged(line int, reason string) {
	if reason == tooLong {
		reason += "; split it, or shorten it"
	}
	f.report.Damaged++
	if f.report.Damaged <= maxListed {
		f.report.Skipped = append(f.report.Skipped, Skip{File: f.name, Line: line, Reason: reason})
	}
}

// leftOut reports a field that could not be read, in a record that was kept.
func (f *file) leftOut(line int, name string, value gjson.Result, advice string) {
	f.warn(line, fmt.Sprintf("the %s %q, and not the rest of the record; %s", name, f.quote(value.String()), advice))
}

func (f *file) warn(line int, reason string) {
	if len(f.report.Skipped) < maxListed {
		f.report.Skipped = append(f.report.Skipped, Skip{File: f.name, Line: line, Reason: reason})
	}
}

// ignore counts a record that is sound and holds nothing to keep.
func (f *file) ignore(kind string) {
	if len(f.report.Ignored) >= maxListed && f.report.Ignored[kind] == 0 {
		kind = "other"
	}
	f.report.Ignored[f.quote(kind)]++
}

// quote makes logged text fit for a message.
func (im *importer) quote(s string) string {
	return trace.Clip(trace.Printable(trace.OneLine(im.redactor.String(s))), 60)
}
