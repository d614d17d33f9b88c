// Package mine finds the templates behind messages. Masks remove what plainly
// varies, which leaves a message's shape; shapes that differ in one place are then joined.
package mine

import (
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

var separates = func() (table [256]bool) {
	for _, c := range []byte(" \t\r\n\v\f\x00=,:;()[]{}<>\"`|!?#*") {
		table[c] = true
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

var (
	units = set(`B KB MB GB TB kB KiB MiB GiB byte bytes ns us ms s sec secs second seconds min mins minute minutes hour hours day days
		AM PM UTC GMT PST PDT EST EDT CST CDT CET CEST`)
	dateWords = set("Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec")
)

// tokenize appends the tokens of s to tokens.
func tokenize(tokens []token, s string) []token {
	for i := 0; i < len(s) && len(tokens) < maxTokens; {
		t := token{start: i}
		if end := quoteEnd(s, i); end > 0 {
			t.end, t.variable, i = end, true, end
		} else if separates[s[i]] || s[i] == '\'' {
			i++
			continue
		} else {
			t.start, t.end, i = word(s, i)
			text := s[t.start:t.end]
			if t.variable = variable(text); !t.variable && !strings.ContainsFunc(text, unicode.IsLetter) {
				continue
			}
			afterValue := len(tokens) > 0 && tokens[len(tokens)-1].variable && t.start-tokens[len(tokens)-1].end <= 1
			t.variable = t.variable || afterValue && units[text] || len(text) == 3 && dateWords[text] && digitFollows(s[i:]) || numberedConstant(text, s[i:])
		}
		if last := len(tokens) - 1; t.variable && last >= 0 && tokens[last].variable {
			tokens[last].end = t.end
		} else {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

// word reads the word at i, and trims its full stops and quotes.
func word(s string, i int) (start, end, next int) {
	start, end = i, i+1
	for end < len(s) && !separates[s[end]] && !strings.HasPrefix(s[end:], "...") {
		if c := s[end]; c >= utf8.RuneSelf != (s[end-1] >= utf8.RuneSelf) && (wide(s[end:]) || wideBefore(s[:end])) {
			break // scripts without spaces run straight into their values
		}
		end++
	}
	if strings.HasPrefix(s[end:], "://") {
		for end < len(s) && !strings.ContainsRune(" \t\"')]>", rune(s[end])) {
			end++
		}
	}
	for next = end; end > start && (s[end-1] == '.' || s[end-1] == '\''); {
		end--
	}
	for start < end && s[start] == '.' {
		start++
	}
	return start, end, next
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
// request or statement, which starts with a verb in capitals, is no value.
func quoteEnd(s string, i int) int {
	mark := s[i]
	if mark != '"' && mark != '\'' && mark != '`' {
		return 0
	}
	n := strings.IndexByte(s[i+1:], mark)
	if n < 0 || i > 0 && !separates[s[i-1]] {
		return 0
	}
	end := i + n + 2
	first, _, phrase := strings.Cut(s[i+1:end-1], " ")
	verb := phrase && capitalised(first)
	if verb || end < len(s) && s[end] == ':' && i > 0 && (s[i-1] == '{' || s[i-1] == ',' || i > 1 && s[i-2] == ',') {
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

// variable reports whether a word is a number, an id, an address, a path or a file.
func variable(w string) bool {
	digits, dots, slashes, hex, capitals := 0, 0, 0, true, false
	for i := range len(w) {
		switch c := w[i]; {
		case c >= '0' && c <= '9':
			digits++
		case c == '.':
			dots++
		case c == '/' || c == '\\':
			slashes++
		case c == '@':
			return true
		case c >= 'A' && c <= 'Z':
			capitals, hex = true, hex && c <= 'F'
		default:
			hex = hex && c >= 'a' && c <= 'f'
		}
	}
	switch {
	case digits > 0 || slashes > 1 || slashes == 1 && (dots > 0 || w[0] == '/' || !capitals):
		return true
	case dots > 0: // Class.method, an exception's class and a named constant come from the code, and do not vary
		last := w[strings.LastIndexByte(w, '.')+1:]
		if strings.HasSuffix(w, "Exception") || strings.HasSuffix(w, "Error") || capitalised(last) && strings.Contains(last, "_") {
			return false
		}
		return dots > 1 || !capitals || isExtension(last)
	}
	return hex && (len(w) >= 8 || len(w) == 2 && w != "be" && w != "BE")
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
func Render(message, template string) string {
	tokens, general := tokenize(nil, message), strings.Fields(template)
	var b strings.Builder
	at := 0
	for i, t := range tokens {
		if t.variable || len(general) == len(tokens) && general[i] == Wildcard {
			b.WriteString(message[at:t.start] + Wildcard + unmatched(message[t.start:t.end]))
			at = t.end
		}
	}
	if len(tokens) == maxTokens {
		message = message[:tokens[maxTokens-1].end]
	}
	return strings.Join(strings.Fields(b.String()+message[at:]), " ")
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
