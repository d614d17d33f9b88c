package logs

import (
	"bufio"
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decoded returns r as UTF-8 without a byte-order mark and with line feeds. That is r itself for most files.
func decoded(r *bufio.Reader) *bufio.Reader {
	through := func(t transform.Transformer) { r = bufio.NewReaderSize(transform.NewReader(r, t), headSize) }
	switch start, _ := r.Peek(4); {
	case len(start) > 0 && start[0] >= 0xef: // as every byte-order mark starts
		through(unicode.BOMOverride(transform.Nop))
	// Without a mark, UTF-16 shows in the zero half of each ASCII character.
	case len(start) == 4 && start[0] != 0 && start[1] == 0 && start[2] != 0 && start[3] == 0:
		through(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder())
	case len(start) == 4 && start[0] == 0 && start[1] != 0 && start[2] == 0 && start[3] != 0:
		through(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder())
	}
	head, _ := r.Peek(headSize)
	returns, feeds := bytes.Count(head, []byte("\r")), bytes.Count(head, []byte("\n"))
	longSecondLine := len(head) == headSize && returns == 1 && feeds == 0 && head[headSize-1] != '\r'
	if returns > 1+2*feeds || longSecondLine {
		through(lineFeeds{})
	}
	return r
}

// lineFeeds reads a file whose lines end in a bare carriage return.
type lineFeeds struct{ transform.NopResetter }

func (lineFeeds) Transform(dst, src []byte, _ bool) (nDst, nSrc int, err error) {
	n := copy(dst, bytes.ReplaceAll(src, []byte("\r"), []byte("\n")))
	if n < len(src) {
		err = transform.ErrShortDst
	}
	return n, n, err
}

// toUTF8 reads the bytes of s that are not UTF-8 as Windows-1252, which spreadsheets save by default.
func toUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(s[0])
		}
		b.WriteRune(r)
		s = s[size:]
	}
	return b.String()
}
