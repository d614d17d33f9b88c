package agent

import (
	"regexp"
	"slices"
	"strings"

	"whet/internal/trace"
)

var rulesFile = listFile{
	name:   "rules.md",
	kind:   trace.ChangeRule,
	header: "# Rules\n\n<!-- An edit here becomes a proposed change. `whet changes` lists it for approval. -->\n\n",
	parse:  parseRules,
	item:   listItem,
	tidy:   func(text string) string { return text },
	same:   sameText,
	alike:  alike,
	fault:  func(Files, string) error { return nil },
}

var (
	comment    = regexp.MustCompile(`(?ms)^<!--.*?-->`)
	listMarker = regexp.MustCompile(`^([-*+]|\d+[.)])(\s+|$)`)
	heading    = regexp.MustCompile(`^#{1,6} `)
)

// parseRules reads list items, and paragraphs for people who write no list.
func parseRules(text string) []string {
	var rules []string
	open := false // the last rule goes on at the next line
	for line := range strings.SplitSeq(comment.ReplaceAllString(text, ""), "\n") {
		switch {
		case len(rules) > 0 && strings.HasPrefix(line, "  "):
			rules[len(rules)-1] += "\n" + line[2:]
		case strings.TrimSpace(line) == "" || heading.MatchString(line):
			open = false
		case open && !listMarker.MatchString(line):
			rules[len(rules)-1] += "\n" + line
		default:
			rules = append(rules, listMarker.ReplaceAllString(line, ""))
			open = true
		}
	}
	for i := range rules {
		rules[i] = strings.TrimSpace(rules[i])
	}
	return slices.DeleteFunc(rules, func(r string) bool { return r == "" })
}

func sameText(a, b string) bool { return trace.OneLine(a) == trace.OneLine(b) }

// alike reports whether half of the shorter text's words are in the other.
func alike(a, b string) bool {
	short, long := trace.Words(a), trace.Words(b)
	if len(short) > len(long) {
		short, long = long, short
	}
	shared := 0
	for _, word := range short {
		if slices.Contains(long, word) {
			shared++
		}
	}
	return 2*shared >= len(short)
}
