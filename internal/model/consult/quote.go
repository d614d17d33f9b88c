package consult

import (
	"regexp"
	"strings"
	"unicode"

	"whet/internal/trace"
)

// bare drops what models change in copying: spacing, quote marks, escapes, emphasis and the kind of dash.
func bare(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r) || unicode.Is(unicode.Quotation_Mark, r) || strings.ContainsRune("`\\*", r):
			return -1
		case unicode.Is(unicode.Dash, r):
			return '-'
		}
		return r
	}, strings.ReplaceAll(text, `\n`, " "))
}

var ellipsis = regexp.MustCompile(`\[?(…|\.\.\.)\]?`)

// Quotes reports whether text has the quote, or in order its pieces between ellipses.
// A few letters are in any text, and prove nothing.
func Quotes(text, quote string) bool {
	const shortest = 4
	text, quote = bare(text), bare(quote)
	if quote != "" && quote == text {
		return true
	}
	longest := 0
	for _, piece := range ellipsis.Split(quote, -1) {
		var found bool
		if _, text, found = strings.Cut(text, piece); !found {
			return false
		}
		longest = max(longest, len(piece))
	}
	return longest >= shortest
}

// Place is where the agent wrote something.
type Place struct {
	Call trace.Call
	// ToolCallID is empty for a reply's text.
	ToolCallID string
}

// Locate finds where the agent itself wrote quote: at the numbered step if it is there, else in the numbered turn,
// else in the latest turn that has it. Either number may be 0.
func Locate(turns []Turn, turn, step int, quote string) (found Place, ok bool) {
	best := -1
	for _, t := range turns {
		for _, s := range t.Steps {
			if t.Background || !s.wrote(quote) {
				continue
			}
			fit := 0
			if step != 0 && s.N == step {
				fit = 2
			} else if t.N == turn {
				fit = 1
			}
			if fit > best || fit == 0 && best == 0 {
				found, best = s.place, fit
			}
		}
	}
	return found, best >= 0
}

func (s Step) wrote(quote string) bool {
	return Quotes(s.whole, quote) || s.Tool != "" && s.Tool == strings.TrimSpace(quote)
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
