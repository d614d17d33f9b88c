package logs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// separators are those of CSV and TSV as they are saved around the world.
var separators = []string{",", ";", "\t", "|"}

// titleLines is how far down a header is looked for.
const titleLines = 30

// table reads the rows of CSV or TSV as records. encoding/csv either refuses
// the bare quotes of real files, or lets one of them swallow the following rows.
type table struct {
	lines     *scanner
	growing   bool // the last line may still be unfinished
	separator string
	header    []string
	headerAt  int // its line
	// again is the lines that a stray quote took in, which are yet to be read as rows.
	again string
	warn  func(line int, reason string)
}

// newTable returns nil unless one of the first lines names a query and a response, or messages.
func newTable(f *file) *table {
	for i, line := range firstLines(f.head, titleLines) {
		for _, separator := range separators {
			t := &table{lines: f.lines(), growing: f.opts.follower != nil, separator: separator, headerAt: i + 1}
			t.warn = f.warn
			t.header, _ = splitRow(toUTF8(line), separator)
			if f.opensTable(t.object(t.header), len(t.header)) {
				return t
			}
		}
	}
	return nil
}

func (f *file) opensTable(header gjson.Result, columns int) bool {
	if f.isHeader != nil {
		return f.isHeader(header)
	}
	row := f.opts.Map.row(header)
	return row.has("query") && row.has("response") || columns > 1 && f.namesMessages(header, row)
}

// namesMessages reports whether a header is that of one message a row, or of one list a row.
func (f *file) namesMessages(header gjson.Result, columns row) bool {
	header = lowerKeys(header, "role")
	return header.Get("role").Exists() && messageText(header).Exists() || columns.has("messages") && strings.Contains(f.head, `""role""`)
}

func firstLines(text string, n int) []string {
	lines := strings.SplitN(strings.ReplaceAll(text, "\r\n", "\n"), "\n", n+1)
	return lines[:min(n, len(lines))]
}

// columnsOf returns the header of what looks like a table, or nil.
func columnsOf(head string) []string {
	lines := firstLines(head, 3)
	for _, separator := range separators {
		header, _ := splitRow(lines[0], separator)
		second, open := splitRow(lines[min(1, len(lines)-1)], separator)
		if len(lines) > 1 && len(header) > 1 && (open || len(second) == len(header)) && !strings.ContainsRune(head, 0) {
			return header
		}
	}
	return nil
}

// object makes a record of a row.
func (t *table) object(cells []string) gjson.Result {
	b := []byte{'{'}
	for i, name := range t.header {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(gjson.AppendJSONString(b, strings.TrimSpace(name)), ':')
		if i < len(cells) && cells[i] != "" {
			b = gjson.AppendJSONString(b, cells[i])
		} else {
			b = append(b, "null"...)
		}
	}
	return gjson.ParseBytes(append(b, '}'))
}

// next returns io.EOF after the last row.
func (t *table) next() (record, error) {
	for {
		r := record{line: t.lines.line}
		cells, open, err := t.row()
		atEnd := errors.Is(err, io.EOF)
		filled := len(cells)
		for filled > 0 && strings.TrimSpace(cells[filled-1]) == "" {
			filled--
		}
		switch {
		case errors.Is(err, errTooLong):
			r.damage = tooLong
		case len(cells) > maxColumns:
			r.damage = tooWide
		case err != nil && (!atEnd || filled == 0):
			return r, err
		case filled == 0 || r.line <= t.headerAt || slices.Equal(cells, t.header): // files joined end to end repeat it
			continue
		case open && strings.Count(cells[len(cells)-1], "\n") > 1:
			r.damage = fmt.Sprintf("a quote is never closed, so lines up to %d could not be read; close it and import again", t.lines.line-1)
		case open || atEnd && (t.growing || len(cells) < len(t.header)):
			r.damage = cutOff
		case filled > len(t.header):
			r.damage = fmt.Sprintf("%d cells under a header of %d; put quotes around text that holds %q", filled, len(t.header), t.separator)
		case filled == 1 && len(t.header) > 2:
			r.damage = "a note, not a row of the table"
		default:
			r.json = t.object(cells)
		}
		if last := t.lines.line - 1; r.damage != "" && !open && last > r.line {
			r.damage += fmt.Sprintf("; this row runs to line %d", last)
		}
		return r, nil
	}
}

var errTooLong = errors.New(tooLong)

// line returns the next line, with its end.
func (t *table) line() (string, error) {
	if t.again == "" {
		err := t.lines.readLine()
		if errors.Is(err, errEndless) {
			return "", err
		} else if t.lines.overLimit() {
			return "", errTooLong
		}
		line := toUTF8(string(t.lines.buf))
		if text, cut := strings.CutSuffix(line, "\r\n"); cut {
			line = text + "\n"
		}
		return line, err
	}
	t.lines.line++
	end := strings.IndexByte(t.again, '\n') + 1
	line := t.again[:cmp.Or(end, len(t.again))]
	t.again = t.again[len(line):]
	if end == 0 {
		return line, io.EOF
	}
	return line, nil
}

// row reads lines until no quoted cell is open.
func (t *table) row() (cells []string, open bool, err error) {
	start := t.lines.line
	first, err := t.line()
	first = strings.TrimPrefix(first, "\ufeff")
	cells, open = splitRow(strings.TrimSuffix(first, "\n"), t.separator)
	if !open || err != nil || start < t.headerAt {
		return cells, open, err
	}
	rest, sound, err := t.restOfRow(len(cells))
	if errors.Is(err, errTooLong) || errors.Is(err, errEndless) {
		return nil, false, err
	}
	lines, rows := t.countRows(rest)
	switch {
	case !sound && rows > 0 && rows*2 >= lines && (!t.growing || err == nil): // the quote was text, and these are rows
		t.again, t.lines.line = rest+t.again, start+1
		last := len(cells) - 1
		others, _ := splitRow(cells[last], t.separator)
		others[0] = `"` + others[0]
		return append(cells[:last], others...), false, nil
	case sound && rows == lines && rows >= suspectRows:
		t.warn(start, fmt.Sprintf("lines up to %d look like rows, and are inside one quoted cell; "+
			"if they are rows, double the quote on this line", t.lines.line-1))
	}
	cells, open = splitRow(strings.TrimSuffix(first+rest, "\n"), t.separator)
	return cells, open, err
}

// restOfRow reads on from a line that ends inside its nth cell. sound says that the quotes close as CSV has them.
func (t *table) restOfRow(n int) (rest string, sound bool, err error) {
	var text spool
	for open := true; open && err == nil; {
		var line string
		line, err = t.line()
		if text.keep([]byte(line)) != nil || errors.Is(err, errEndless) {
			return "", false, errEndless
		}
		if end := closingQuote(line); end >= 0 {
			after := strings.Trim(line[end+1:], " \n")
			cells, opens := splitRow(`""`+after, t.separator)
			n, open = n+len(cells)-1, opens
			if after != "" && !strings.HasPrefix(after, t.separator) || n > len(t.header) {
				break
			}
			sound = !open && n == len(t.header)
		}
	}
	if text.overLimit() {
		return "", false, errTooLong
	}
	text.join()
	return string(text.buf), sound, err
}

// suspectRows is how many rows in one cell are more than chance.
const suspectRows = 5

// countRows counts the first lines of text, and those of them that could each be a row, or start one.
func (t *table) countRows(text string) (lines, rows int) {
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		cells, open := splitRow(strings.TrimSuffix(line, "\n"), t.separator)
		if len(cells) == len(t.header) || open && len(cells) > 1 && len(cells) < len(t.header) {
			rows++
		}
		if lines++; lines == sampleRecords {
			break
		}
	}
	return lines, rows
}

// splitRow cuts a row into cells. open says that it ends inside quotes. Quotes that do not wrap a whole cell are text.
func splitRow(row, separator string) (cells []string, open bool) {
	for more := true; more && len(cells) <= maxColumns; {
		var cell string
		if inner, quoted := strings.CutPrefix(strings.TrimLeft(row, " "), `"`); quoted {
			end := closingQuote(inner)
			if end < 0 {
				return append(cells, inner), true
			}
			if rest := strings.TrimLeft(inner[end+1:], " "); rest == "" || strings.HasPrefix(rest, separator) {
				cells = append(cells, strings.ReplaceAll(inner[:end], `""`, `"`))
				row, more = strings.CutPrefix(rest, separator)
				continue
			}
		}
		cell, row, more = strings.Cut(row, separator)
		cells = append(cells, strings.TrimSpace(cell))
	}
	return cells, false
}

// closingQuote returns the index of the first quote that is not doubled, or -1.
func closingQuote(s string) int {
	for i := 0; ; i += 2 {
		n := strings.IndexByte(s[i:], '"')
		if n < 0 {
			return -1
		}
		if i += n; !strings.HasPrefix(s[i:], `""`) {
			return i
		}
	}
}
