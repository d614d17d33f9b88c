package logs

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// The limits bound the memory that one line, row or element of an array can take.
const (
	maxRecord   = trace.MaxRecord
	maxSkipped  = 1 << 30    // how far the end of a record that is over the limit is looked for
	maxItems    = 1_000_000  // in one list or object
	maxValues   = 20_000_000 // in all of them
	maxMessages = trace.MaxMessages
	maxColumns  = 16_384 // as in a spreadsheet
	maxMeta     = 1000   // fields of a record that are kept as its meta
)

var (
	tooLong = fmt.Sprintf("over the limit of %d MB for one record", maxRecord>>20)
	tooMany = fmt.Sprintf("over the limit of %s items in one list, or %s in one record",
		trace.Number(maxItems), trace.Number(maxValues))
	tooManyMessages = fmt.Sprintf("over the limit of %s messages in one record", trace.Number(maxMessages))
	tooManyTools    = fmt.Sprintf("over the limit of %s tool calls in one record", trace.Number(maxMessages))
	tooManyParts    = fmt.Sprintf("over the limit of %s messages and parts of messages in one record", trace.Number(trace.MaxItems))
	tooWide         = fmt.Sprintf("over the limit of %s cells in one row", trace.Number(maxColumns))

	errEndless = fmt.Errorf("it is %s, and has not ended after %d GB; remove it, or split it", tooLong, maxSkipped>>30)
)

// overlong reports whether a list has too many messages. It builds none of them.
func overlong(list gjson.Result) bool {
	return len(list.Raw) > maxMessages && list.Get("#").Int() > maxMessages
}

// crowded reports whether text, read as JSON, has too many items. It builds none of them.
func crowded(text string) bool {
	if len(text) < maxItems || strings.Count(text, ",") < maxItems {
		return false
	}
	var commas [trace.MaxDepth + 1]int
	for i, depth, total, quoted := 0, 0, 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth = min(depth+1, trace.MaxDepth)
			commas[depth] = 0
		case c == '}' || c == ']':
			depth = max(depth-1, 0)
		case c == ',':
			commas[depth]++
			if total++; commas[depth] >= maxItems || total >= maxValues {
				return true
			}
		}
	}
	return false
}
