// Package redact removes secrets from text before it is stored, and notices personal data.
//
// It runs on the proxy's path, where one regular expression over a body costs
// nine tenths of the throughput. So a single pass finds the few places where a
// secret could start, and only those are examined.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"whet/internal/config"
	"whet/internal/trace"
)

// Mark stands where a secret was.
const Mark = "[REDACTED]"

// Redactor is safe for concurrent use. The zero value applies the built-in rules.
type Redactor struct {
	patterns []*regexp.Regexp
	mask     []config.Personal
}

// New returns a Redactor that also applies the operator's settings.
func New(c config.Redact) *Redactor {
	r := &Redactor{mask: c.Mask}
	for _, p := range c.Patterns {
		if p.Regexp != nil {
			r.patterns = append(r.patterns, p.Regexp)
		}
	}
	return r
}

// span is text to replace. An empty span means that nothing was found.
type span struct {
	start, end int
	with       string
}

func (s span) found() bool { return s.end > s.start }

// Text returns s without its secrets, and whether it holds personal data.
func (r *Redactor) Text(s string) (clean string, sensitive bool) {
	spans, sensitive := r.scan(s)
	for _, re := range r.patterns {
		for _, m := range re.FindAllStringIndex(s, -1) {
			spans = append(spans, span{m[0], m[1], Mark})
		}
	}
	if len(spans) == 0 {
		return s, sensitive
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var b strings.Builder
	done := 0
	for _, sp := range spans {
		if sp.start >= done {
			b.WriteString(s[done:sp.start])
			b.WriteString(sp.with)
		}
		done = max(done, sp.end)
	}
	b.WriteString(s[done:])
	return b.String(), sensitive
}

// String is Text for callers that have no turn to mark.
func (r *Redactor) String(s string) string {
	s, _ = r.Text(s)
	return s
}

// Message returns a redacted copy of m, and whether it holds personal data.
func (r *Redactor) Message(m trace.Message) (clean trace.Message, sensitive bool) {
	m.Name = r.Name(m.Name)
	m.Parts = slices.Clone(m.Parts)
	for i := range m.Parts {
		text, personal := r.Text(m.Parts[i].Text)
		m.Parts[i].Text = text
		sensitive = sensitive || personal
	}
	return m, sensitive
}

// Name redacts a user's or a conversation's name. Names that differ stay different.
func (r *Redactor) Name(s string) string {
	if clean := r.String(s); clean != s {
		return clean + "-" + trace.HashID(s)[:8]
	}
	return s
}

// Meta returns m redacted and still a JSON object, and whether it marks or holds something sensitive.
func (r *Redactor) Meta(m trace.Meta) (clean trace.Meta, sensitive bool) {
	text, sensitive := r.Text(string(m))
	if text == string(m) {
		return m, sensitive || m.Sensitive()
	}
	clean, ok := trace.ParseMeta(text)
	if !ok { // a mask fell on a number, or a pattern across the syntax
		clean = trace.Meta("").With("redacted", text)
	}
	return clean, sensitive || m.Sensitive()
}

// notable marks the bytes that scan acts on, or that a short word must have to be of interest.
var notable = func() (table [256]bool) {
	for _, c := range []byte(`0123456789:=@\%B`) {
		table[c] = true
	}
	return table
}()

// inWord is wordByte as a mask, so that the length of a word can be counted without a branch.
var inWord = func() (table [256]int8) {
	for c, is := range wordByte {
		if is {
			table[c] = -1
		}
	}
	return table
}()

// skipProse returns the start of the first word or sign from i on that could matter, and looks no further than end.
// Its loop hardly branches, which makes it much quicker than going word by word.
func skipProse(s string, i, end int) int {
	run := 0
	for ; i < end; i++ {
		c := s[i]
		if notable[c] || run >= minKey-1 {
			break
		}
		run = (run + 1) & int(inWord[c])
	}
	if i == len(s) {
		return i
	}
	return i - run
}

// nextBearer returns the place of the one word of interest that has no notable byte, or the length of s.
func nextBearer(s string, i int) int {
	if n := strings.Index(s[i:], "bearer"); n >= 0 {
		return i + n
	}
	return len(s)
}

// scan walks s once, word by word.
func (r *Redactor) scan(s string) (spans []span, sensitive bool) {
	for i, bearer := 0, -1; i < len(s); {
		if bearer < i {
			bearer = nextBearer(s, i)
		}
		if i = skipProse(s, i, bearer); i == len(s) {
			break
		}
		var (
			hit  span
			kind config.Personal
			next = i + 1
		)
		switch c := s[i]; {
		case wordByte[c]:
			for next < len(s) && wordByte[s[next]] {
				next++
			}
			if isDigit(c) {
				hit, kind = personalNumber(s, i)
			}
			if !hit.found() && next-i >= minWord {
				hit = secretWord(s, i, next)
			}
		case c == '\\' && next < len(s) && strings.IndexByte("nrt", s[next]) >= 0:
			next++ // in JSON text this letter does not start the next word
		case c == '%' && i+2 < len(s) && isHex(s[next]) && isHex(s[i+2]):
			next = i + 3 // nor do these digits in a URL
		case c == ':' || c == '=':
			hit = secretValue(s, i)
		case c == '@':
			hit, kind = email(s, i), config.Email
		}
		if hit.found() {
			next = max(next, hit.end)
			sensitive = sensitive || kind != ""
			if kind == "" || slices.Contains(r.mask, kind) {
				spans = append(spans, hit)
			}
		}
		i = next
	}
	return spans, sensitive
}

var wordByte = func() (table [256]bool) {
	for c := range table {
		table[c] = isLetter(byte(c)) || isDigit(byte(c)) || c == '_' || c == '-'
	}
	return table
}()

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// runEnd returns the end of the run of word bytes, and bytes in extra, that starts at i.
func runEnd(s string, i int, extra string) int {
	for i < len(s) && (wordByte[s[i]] || strings.IndexByte(extra, s[i]) >= 0) {
		i++
	}
	return i
}
