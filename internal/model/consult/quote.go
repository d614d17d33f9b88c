package consult

import (
	"slices"
	"strings"

	"whet/internal/trace"
)

// Quotes reports whether text has the quote, white space aside. A few letters are in any text, and prove nothing.
func Quotes(text, quote string) bool {
	quote = trace.OneLine(strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(quote), "…"), "..."))
	text = trace.OneLine(text)
	return quote != "" && (quote == text || len(quote) >= 4 && strings.Contains(text, quote))
}

// Locate finds the call in which the agent itself wrote quote: in turn n if it is there, else in the latest turn that has it.
func Locate(turns []Turn, n int, quote string) (found trace.Call, ok bool) {
	for _, t := range turns {
		for _, c := range t.Source.Calls {
			if t.Background || !wrote(c, quote) {
				continue
			}
			if t.N == n {
				return c, true
			}
			found, ok = c, true
		}
	}
	return found, ok
}

func wrote(c trace.Call, quote string) bool {
	inTool := func(tool trace.ToolCall) bool { return Quotes(tool.Arguments, quote) || tool.Name == quote }
	return Quotes(c.Message.Text(), quote) || slices.ContainsFunc(c.ToolCalls, inTool)
}

// Heard returns all of a filled turn that someone other than the agent wrote.
func Heard(t trace.Turn) string {
	texts := []string{t.User, t.Meta.Get("channel"), opening(t)}
	for _, c := range t.Calls {
		for _, tool := range c.ToolCalls {
			texts = append(texts, tool.Result)
		}
	}
	return strings.Join(texts, "\n")
}
