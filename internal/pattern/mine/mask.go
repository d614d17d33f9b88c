// Package mine finds the templates behind messages. Masks remove what plainly
// varies, which leaves a message's shape; shapes that differ in one place are then joined.
package mine

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Wildcard stands for a variable part of a shape or a template.
const Wildcard = "<*>"

// maxTokens bounds a shape. What a message says after that many words does not tell causes apart.
const maxTokens = 96

// token is a word of a message, or a run of variable ones.
type token struct {
	start, end int
	variable   bool
}

// class says what a byte is. A word's traits are those of its bytes together.
type class uint16

const (
	separator class = 1 << iota
	quote
	digit
	dot
	slash
	at
	capital
	letter
	notHex
	high // part of a character beyond ASCII
)

var classes = func() (table [256]class) {
	for c := range table {
		switch r := rune(c); {
		case c >= utf8.RuneSelf:
			table[c] = high | notHex
		case unicode.IsDigit(r):
			table[c] = digit
		case unicode.IsUpper(r):
			table[c] = letter | capital
		case unicode.IsLower(r):
			table[c] = letter
		}
		if !unicode.Is(unicode.ASCII_Hex_Digit, rune(c)) {
			table[c] |= notHex
		}
	}
	for is, bytes := range map[class]string{separator: " \t\r\n\v\f\x00=,:;()[]{}<>\"`|!?#*", quote: "\"'`", dot: ".", slash: `/\`, at: "@"} {
		for _, c := range []byte(bytes) {
			table[c] |= is
		}
	}
	return table
}()

func set(words string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		all[word] = true
	}
	return all
}

func isUnit(word string) bool {
	switch word {
	case "B", "KB", "MB", "GB", "TB", "kB", "KiB", "MiB", "GiB", "byte", "bytes", "ns", "us", "ms", "s", "sec", "secs", "second", "seconds", "min", "mins",
		"minute", "minutes", "hour", "hours", "day", "days", "AM", "PM", "UTC", "GMT", "PST", "PDT", "EST", "EDT", "CST", "CDT", "CET", "CEST":
		return true
	}
	return false
}

func isDateWord(word string) bool {
	switch word {
	case "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec":
		return true
	}
	return false
}

// tokenize appends the tokens of s to tokens. It is one pass with few calls, since `whet group` spends most of its time here.
func tokenize(tokens []token, s string) []token {
	const noValue = -2  // too far back for any word to follow it closely
	valueEnd := noValue // where the last token ends, if it is variable
	for i := 0; i < len(s) && len(tokens) < maxTokens; {
		t := token{start: i, variable: true}
		if first := classes[s[i]]; first&(separator|quote) != 0 {
			if first&quote != 0 {
				t.end = quoteEnd(s, i)
			}
			i = max(i+1, t.end)
			if t.end == 0 {
				continue
			}
		} else {
			traits := first
			for i++; i < len(s) && classes[s[i]]&separator == 0; i++ {
				traits |= classes[s[i]]
			}
			// Most words end where the next separator is, and need no second look.
			t.end = i
			if traits&(dot|quote|high) != 0 || i < len(s) && s[i] == ':' {
				t.start, t.end, i, traits = refine(s, t.start, i, traits)
			}
			if text := s[t.start:t.end]; traits&(digit|at) == 0 {
				t.variable = traits&(notHex|dot|slash) != notHex && variable(text, traits) || t.start-valueEnd <= 1 && isUnit(text) ||
					traits&notHex == 0 && valueEnd >= 0 && t.start-valueEnd == 1 && s[valueEnd] == ':' || // within an IPv6 or a MAC address
					traits&capital != 0 && (isDateWord(text) && digitFollows(s[i:]) || numberedConstant(text, s[i:]))
				if !t.variable && traits&letter == 0 && !strings.ContainsFunc(text, unicode.IsLetter) {
					continue
				}
			}
		}
		if t.variable && valueEnd >= 0 {
			tokens[len(tokens)-1].end = t.end
		} else {
			tokens = append(tokens, t)
		}
		valueEnd = noValue
		if t.variable {
			valueEnd = t.end
		}
	}
	return tokens
}

// refine finds the true bounds of the word s[i:end], without its full stops and quotes, and where to read on.
func refine(s string, i, end int, traits class) (wordStart, wordEnd, readOn int, wordTraits class) {
	if traits&(dot|high) != 0 {
		if cut := i + firstBreak(s[i:end], traits); cut < end {
			end, traits = cut, traitsOf(s[i:cut])
		}
	}
	if strings.HasPrefix(s[end:], "://") || end == i+1 && strings.HasPrefix(s[end:], `:\`) { // a URL or a Windows path
		for traits |= at; end < len(s) && strings.IndexByte(" \t\r\n\"')]>", s[end]) < 0; {
			end++
		}
		if classes[s[end-1]]&separator != 0 {
			end--
		}
	}
	start, next := i, end
	for end > start && classes[s[end-1]]&(dot|quote) != 0 {
		end--
	}
	for start < end && s[start] == '.' {
		start++
	}
	if end-start < next-i {
		traits = traitsOf(s[start:end]) | traits&at
	}
	return start, end, next, traits
}

func traitsOf(word string) (traits class) {
	for i := range len(word) {
		traits |= classes[word[i]]
	}
	return traits
}

// firstBreak returns where a word ends although no separator follows: at a row of dots,
// or where a script without spaces runs into a value.
func firstBreak(w string, traits class) int {
	if dots := strings.Index(w[1:], "..."); dots >= 0 {
		w = w[:1+dots]
	}
	for i := 1; i < len(w) && traits&high != 0; i++ {
		if (classes[w[i]]^classes[w[i-1]])&high != 0 && (wide(w[i:]) || wideBefore(w[:i])) {
			return i
		}
	}
	return len(w)
}

// firstWide is where the East Asian scripts begin.
const firstWide = 0x2E80

func wide(s string) bool {
	r, _ := utf8.DecodeRuneInString(s)
	return r >= firstWide
}

func wideBefore(s string) bool {
	r, _ := utf8.DecodeLastRuneInString(s)
	return r >= firstWide
}

// quoteEnd returns the end of the quoted value that starts at i, or 0. A quoted
// request or statement, which starts with a verb in capitals, is no value, and nor is a key in JSON.
func quoteEnd(s string, i int) int {
	mark := s[i]
	n := strings.IndexByte(s[i+1:], mark)
	if n < 0 || i > 0 && classes[s[i-1]]&separator == 0 {
		return 0
	}
	end := i + n + 2
	first, _, phrase := strings.Cut(s[i+1:end-1], " ")
	verb := phrase && capitalised(first)
	jsonKey := end < len(s) && s[end] == ':' && i > 0 && (s[i-1] == '{' || s[i-1] == ',' || i > 1 && s[i-2] == ',')
	if verb || jsonKey {
		return 0
	}
	return end
}

// numberedConstant reports whether a word and what follows are one value, such as EINVAL(22).
func numberedConstant(word, rest string) bool {
	return len(rest) > 2 && rest[0] == '(' && rest[1] >= '0' && rest[1] <= '9' && capitalised(word)
}

func capitalised(word string) bool {
	return len(word) > 2 && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsUpper(r) && r != '_' })
}

func digitFollows(s string) bool {
	return strings.ContainsAny(s[:min(len(s), 8)], "0123456789")
}

// variable reports whether a word without digits is a path, a file, a host or an id.
func variable(w string, traits class) bool {
	if traits&(dot|slash) == 0 {
		return traits&notHex == 0 && (len(w) >= 8 || len(w) == 2 && w != "be" && w != "BE")
	}
	dots, slashes, capitals := strings.Count(w, "."), strings.Count(w, "/")+strings.Count(w, `\`), traits&capital != 0
	switch {
	case slashes > 1 || slashes == 1 && (dots > 0 || w[0] == '/' || !capitals):
		return true
	case dots > 0: // Class.method, an exception's class and a named constant come from the code, and do not vary
		last := w[strings.LastIndexByte(w, '.')+1:]
		if strings.HasSuffix(w, "Exception") || strings.HasSuffix(w, "Error") || capitalised(last) && strings.Contains(last, "_") {
			return false
		}
		return dots > 1 || !capitals || isExtension(last)
	}
	return false
}

func isExtension(s string) bool { return len(s) <= 4 && s == strings.ToLower(s) }

func appendShape(shape []byte, s string, tokens []token) []byte {
	for i, t := range tokens {
		if i > 0 {
			shape = append(shape, ' ')
		}
		if t.variable {
			shape = append(shape, Wildcard...)
		} else {
			shape = append(shape, s[t.start:t.end]...)
		}
	}
	return shape
}

// Shape returns the words of a message without punctuation, with each run of variable parts as one Wildcard.
func Shape(message string) string { return string(appendShape(nil, message, tokenize(nil, message))) }

// Render writes a message with its variable parts masked, and those that template masks too. template may be "".
func Render(message, template string) string { return render(message, template, nil) }

// Title is Render for people. It leaves unmasked a name that each of the others has too, as in No module named 'yaml'.
func Title(message, template string, others []string) string {
	return render(message, template, func(value string) bool {
		lacks := func(other string) bool {
			return !slices.ContainsFunc(tokenize(nil, other), func(t token) bool { return other[t.start:t.end] == value })
		}
		return plainName.MatchString(value) && !slices.ContainsFunc(others, lacks)
	})
}

// plainName is a short word, perhaps quoted, that is no id, path or address.
var plainName = regexp.MustCompile("^[\"'`]?[A-Za-z_][A-Za-z_.-]{0,40}[0-9]{0,2}[\"'`]?$")

// render masks all values but those that keep, if it is set, accepts.
func render(message, template string, keep func(value string) bool) string {
	tokens, general := tokenize(nil, message), strings.Fields(template)
	var b strings.Builder
	copied := 0
	for i, t := range tokens {
		value := message[t.start:t.end]
		masked := t.variable || len(general) == len(tokens) && general[i] == Wildcard
		if masked && (keep == nil || !keep(value)) {
			b.WriteString(message[copied:t.start] + Wildcard + unmatched(value))
			copied = t.end
		}
	}
	if len(tokens) == maxTokens {
		message = message[:tokens[maxTokens-1].end]
	}
	return strings.Join(strings.Fields(b.String()+message[copied:]), " ")
}

// unmatched returns the brackets that a masked run opens or closes for the text around it.
func unmatched(run string) (brackets string) {
	for _, pair := range [...][2]string{{"(", ")"}, {"[", "]"}} {
		switch n := strings.Count(run, pair[0]) - strings.Count(run, pair[1]); {
		case n > 0:
			brackets += " " + pair[0] + Wildcard
		case n < 0:
			brackets = pair[1] + brackets
		}
	}
	return brackets
}
