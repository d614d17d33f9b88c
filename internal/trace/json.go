package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// The limits on JSON from outside.
const (
	// MaxDepth is how deeply it may nest. Readers recurse, and no process survives a stack that overflows.
	MaxDepth = 512
	// MaxItems is how many elements and fields a request may have in all. Each takes far more memory than text.
	MaxItems = 2_000_000
	// MaxMessages is how many messages, spans or log records may come at once.
	MaxMessages = 100_000
	// MaxRecord is the size of one record of a log.
	MaxRecord = 256 << 20
)

// Limit is the error for what is past one of those limits.
type Limit string

func (l Limit) Error() string { return string(l) }

// The refusals.
var (
	ErrTooDeep         = Limit(fmt.Sprintf("nested over the limit of %d levels", MaxDepth))
	ErrTooManyItems    = Limit("over the limit of " + Number(MaxItems) + " items")
	ErrTooManyMessages = Limit("over the limit of " + Number(MaxMessages) + " messages")
	ErrTooManySpans    = Limit("over the limit of " + Number(MaxMessages) + " spans or log records")
)

// OverLimit reports whether an error is a Limit.
func OverLimit(err error) bool {
	_, ok := errors.AsType[Limit](err)
	return ok
}

// ValidJSON reports whether text is JSON within MaxDepth and MaxItems.
func ValidJSON(text string) bool { return Bounded(text, MaxItems) == nil && gjson.Valid(text) }

// Bounded refuses text that, read as JSON, nests past MaxDepth or has more than maxItems. It builds nothing.
func Bounded(text string, maxItems int) error {
	if len(text) <= MaxDepth || len(text) <= maxItems && strings.Count(text, "{")+strings.Count(text, "[") <= MaxDepth {
		return nil
	}
	for i, depth, items := 0, 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = ClosingQuote(text, i)
		case '{', '[':
			if depth++; depth > MaxDepth {
				return ErrTooDeep
			}
		case '}', ']':
			depth = max(depth-1, 0)
			fallthrough // which ends the last item
		case ',':
			if items++; items > maxItems {
				return ErrTooManyItems
			}
		}
	}
	return nil
}

// ClosingQuote returns where the string that opens at i ends, or the length of text.
func ClosingQuote(text string, i int) int {
	for {
		n := strings.IndexByte(text[i+1:], '"')
		if n < 0 {
			return len(text)
		}
		i += n + 1
		escaped := false
		for j := i - 1; text[j] == '\\'; j-- {
			escaped = !escaped
		}
		if !escaped {
			return i
		}
	}
}

// CanonicalJSON respells s with sorted keys and no white space. Text that is not JSON within the limits is only trimmed.
func CanonicalJSON(s string) string {
	s = strings.TrimSpace(s)
	if s == "" {
		return "{}"
	}
	if Bounded(s, MaxItems) != nil {
		return s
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
