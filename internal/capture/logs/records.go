package logs

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// record is one line of JSONL, one element of a top-level array, or one whole document.
type record struct {
	json   gjson.Result
	line   int
	offset int64  // of its line, in JSONL
	nth    int    // its number in the file, from 1
	array  int    // which of the file's top-level arrays it is in, from 1, or 0
	damage string // why it cannot be read, or ""
}

// place names a record that may be rewritten as it grows. A later line of JSONL never is, but a document is.
func (r record) place() string {
	if r.array == 0 && r.nth != 1 {
		return ""
	}
	return "#" + strconv.Itoa(r.nth)
}

// cutOff is the damage of a record that the file ends in.
const cutOff = "the file ends in the middle of a record; if it is still being written, import it again later"

// scanner cuts a stream into records without holding more than one.
type scanner struct {
	r      *bufio.Reader
	file   io.ReaderAt // what r reads, if that is a file as it is on the disk
	byLine bool
	spool

	line    int // the line that the next byte is on
	offset  int64
	column  int
	arrays  int
	inArray bool
}

var (
	arrayStart    = regexp.MustCompile(`^\[\s*([{\[\]]|$)`)
	documentStart = regexp.MustCompile(`^\{[^\n]*\n\s*["}]|^\{[^\n]*[\[{,]\s*\n[ \t]`)
	objectLine    = regexp.MustCompile(`(?m)^\{".*\}\s*$`)
)

// lines returns a scanner at the start of the text.
func (f *file) lines() *scanner {
	s := &scanner{r: f.text, line: 1}
	if f.raw && f.whole != nil {
		s.file = f.whole
	}
	return s
}

// newScanner returns nil if the file does not look like JSON.
func newScanner(f *file) *scanner {
	s, head := f.lines(), strings.TrimSpace(f.head)
	switch {
	case arrayStart.MatchString(head), documentStart.MatchString(head):
		return s
	case strings.HasPrefix(head, "{"), hasObjectLines(head):
		s.byLine = true
		return s
	}
	return nil
}

// hasObjectLines reports whether a file that opens with other text is JSONL. A few objects among events do not make it so.
func hasObjectLines(head string) bool {
	objects := len(objectLine.FindAllStringIndex(head, -1))
	return objects*2 > strings.Count(head, "\n") || objects > 0 && !eventLines(head)
}

// next returns io.EOF after the last record.
func (s *scanner) next() (record, error) {
	if s.byLine {
		return s.nextLine()
	}
	return s.nextValue()
}

func (s *scanner) nextLine() (record, error) {
	for {
		r := record{line: s.line, offset: s.offset}
		err := s.readLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return r, err
		}
		// Files that were joined end to end keep their byte-order marks.
		s.buf = bytes.TrimPrefix(bytes.TrimSpace(s.buf), []byte("\ufeff"))
		if len(s.buf) > 0 || s.overLimit() {
			return s.finish(r, err != nil), nil
		}
		if err != nil {
			return r, err
		}
	}
}

func (s *scanner) readLine() error {
	s.reset()
	s.again, s.start = s.file, s.offset
	s.line++
	for {
		chunk, err := s.r.ReadSlice('\n')
		s.offset += int64(len(chunk))
		if endless := s.keep(chunk); endless != nil {
			return endless
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return cmp.Or(s.fetch(), s.checkLineEnds(err), err)
		}
	}
}

var errLineEnds = errors.New("the lines end in bare carriage returns, which the first is too long to show; " +
	"save the file with line feeds")

// checkLineEnds refuses a file that seemed to be one line, because its start was all that decoded looked at.
func (s *scanner) checkLineEnds(err error) error {
	if errors.Is(err, io.EOF) && s.start == 0 && len(s.buf) > headSize && bytes.IndexByte(bytes.TrimSpace(s.buf), '\r') >= 0 {
		return errLineEnds
	}
	return nil
}

// finish checks the bytes gathered for r.
func (s *scanner) finish(r record, atEnd bool) record {
	if s.overLimit() {
		r.damage = tooLong
		return r
	}
	s.join()
	text := string(s.buf)
	if len(text) > sampleBytes { // a whole document, which should not be held twice while it is read
		s.buf = nil
	}
	if crowded(text) {
		r.damage = tooMany
		return r
	}
	if err := trace.Bounded(text, math.MaxInt); err != nil { // a record may have more items than a request
		r.damage = err.Error()
		return r
	}
	valid := gjson.Valid(text) //nolint:forbidigo // its depth has just been checked
	if !valid {
		text = repaired(text)
		valid = gjson.Valid(text) //nolint:forbidigo // repairs make it no deeper
	}
	switch {
	case valid:
		r.json = gjson.Parse(toUTF8(text))
	case atEnd:
		r.damage = cutOff
	default:
		r.damage = "not valid JSON"
	}
	return r
}

// slips matches strings, so as to pass over them, and what else programs write that JSON forbids.
var slips = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity|,\s*[}\]]`)

var lastComma = regexp.MustCompile(`,\s*[}\]]`)

// repaired reads Python's NaN and Infinity as null, and drops a comma that nothing follows.
func repaired(text string) string {
	text = strings.TrimSuffix(text, ",")
	if !strings.Contains(text, "NaN") && !strings.Contains(text, "Infinity") && !lastComma.MatchString(text) {
		return text // a long record that was cut short need not wait for the slower search
	}
	return slips.ReplaceAllStringFunc(text, func(found string) string {
		switch found[0] {
		case '"':
			return found
		case ',':
			return found[1:]
		}
		return "null"
	})
}

func (s *scanner) readByte() (byte, error) {
	c, err := s.r.ReadByte()
	s.column++
	if c == '\n' {
		s.line, s.column = s.line+1, 0
	}
	return c, err
}

// nextValue reads the next document, or the next element of a top-level array.
func (s *scanner) nextValue() (record, error) {
	for {
		c, err := s.readByte()
		switch {
		case err != nil:
			return record{}, err
		case c <= ' ' || c == ',':
		case c == '[' && !s.inArray:
			s.inArray, s.arrays = true, s.arrays+1
		case c == ']' && s.inArray:
			s.inArray = false
		default:
			r := record{line: s.line}
			if s.inArray {
				r.array = s.arrays
			}
			_ = s.r.UnreadByte()
			s.column--
			return s.value(r)
		}
	}
}

// value reads to the end of the value that starts at the next byte.
func (s *scanner) value(r record) (record, error) {
	indent := s.column
	depth, quoted, escaped := 0, false, false
	s.reset()
	for {
		if _, err := s.r.Peek(1); errors.Is(err, io.EOF) {
			return s.finish(r, true), nil
		} else if err != nil {
			return r, err
		}
		chunk, _ := s.r.Peek(s.r.Buffered())
		unread := chunk
		if quoted && !escaped && onlyText(chunk) {
			unread = nil
		}
		for i, c := range unread {
			end := -1
			switch {
			case quoted && c == '\n':
				_, _ = s.r.Discard(i)
				r.damage = fmt.Sprintf("not valid JSON: a string is left open on line %d", s.line)
				return r, s.resume(indent)
			case quoted:
				quoted = escaped || c != '"'
				escaped = !escaped && c == '\\'
			case c == '"':
				quoted = true
			case c == '{' || c == '[':
				depth++
			case depth == 0 && (c == ',' || c == '\n' || c == ']') && s.size+i > 0:
				end = i
			case c == '}' || c == ']':
				depth--
				if depth <= 0 {
					end = i + 1
				}
			case c == '\n':
				s.line++
			}
			if end >= 0 {
				_ = s.keep(chunk[:end]) // it has ended
				_, _ = s.r.Discard(end)
				return s.finish(r, false), nil
			}
		}
		if err := s.keep(chunk); err != nil {
			return r, err
		}
		_, _ = s.r.Discard(len(chunk))
	}
}

// onlyText reports whether a string goes on through all of chunk, with no escape.
func onlyText(chunk []byte) bool {
	return bytes.IndexByte(chunk, '"') < 0 && bytes.IndexByte(chunk, '\\') < 0 && bytes.IndexByte(chunk, '\n') < 0
}

// resume skips to the next line that opens a record at the damaged one's indentation.
func (s *scanner) resume(indent int) error {
	blank := false // the line is white space so far
	for {
		next, err := s.r.Peek(1)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if blank && s.column <= indent && (next[0] == '{' || next[0] == '[') {
			s.inArray = s.inArray && next[0] == '{'
			return nil
		}
		c, _ := s.readByte()
		blank = c == '\n' || blank && c <= ' '
	}
}
