package trace

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// MaxDepth is how deeply JSON from outside may nest. Readers recurse, and no process survives a stack that overflows.
const MaxDepth = 512

// ErrTooDeep refuses what is past MaxDepth.
var ErrTooDeep = fmt.Errorf("nested over the limit of %d levels", MaxDepth)

// ValidJSON reports whether text is JSON within MaxDepth.
func ValidJSON(text string) bool { return !TooDeep(text) && gjson.Valid(text) }

// TooDeep reports whether text, read as JSON, nests past MaxDepth.
func TooDeep(text string) bool {
	if len(text) <= MaxDepth || strings.Count(text, "{")+strings.Count(text, "[") <= MaxDepth {
		return false
	}
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = closingQuote(text, i)
		case '{', '[':
			depth++
			if depth > MaxDepth {
				return true
			}
		case '}', ']':
			depth = max(depth-1, 0)
		}
	}
	return false
}

// closingQuote returns where the string that opens at i ends, or the length of text.
func closingQuote(text string, i int) int {
	for {
		n := strings.IndexByte(text[i+1:], '"')
		if n < 0 {
			return len(text)
		}
		i += n + 1
		if backslashes := i - len(strings.TrimRight(text[:i], `\`)); backslashes%2 == 0 {
			return i
		}
	}
}

// CanonicalJSON respells s with sorted keys and no white space. Text that is not JSON is only trimmed.
func CanonicalJSON(s string) string {
	s = strings.TrimSpace(s)
	if s == "" {
		return "{}"
	}
	dec := json.NewDecoder(strings.NewReader(s))
	dec.UseNumber()
	var v any
	if dec.Decode(&v) != nil || dec.More() {
		return s
	}
	b, err := json.Marshal(v)
	if err != nil {
		return s
	}
	return string(b)
}
