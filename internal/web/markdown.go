package web

import (
	"regexp"
	"strings"

	"whet/internal/trace"
)

// A report quotes logged text. So its Markdown is only sorted into a few styles, and never becomes an outside link, an image or HTML.

// piece is text in one style.
type piece struct{ Style, Text string }

var inline = regexp.MustCompile("```.+?```|``.+?``|`[^`]+`" + `|\*\*[^*]+\*\*|\\[[:punct:]]|\bturn [0-9a-z]{24}\b`)

// spans parts a line into plain, code and strong text, and the ids of turns.
func spans(text string) (all []piece) {
	text, end := trace.Printable(text), 0
	for _, at := range inline.FindAllStringIndex(text, -1) {
		all = append(all, piece{"", text[end:at[0]]})
		switch found := text[at[0]:at[1]]; found[0] {
		case '`':
			all = append(all, piece{"code", strings.TrimSpace(strings.Trim(found, "`"))})
		case '*':
			all = append(all, piece{"strong", strings.Trim(found, "*")})
		case 't':
			all = append(all, piece{"turn", strings.TrimPrefix(found, "turn ")})
		default:
			all = append(all, piece{"", found[1:]})
		}
		end = at[1]
	}
	return append(all, piece{"", text[end:]})
}

var blockMarks = []piece{
	{"title", "# "}, {"heading", "## "}, {"subheading", "### "}, {"subheading", "#### "},
	{"item", "- "}, {"item", "* "}, {"quote", ">"},
}

// blocks parts a document into lines with a style each. Fenced code and tables stay whole.
func blocks(markdown string) (all []piece) {
	fenced := false
	for _, text := range strings.Split(markdown, "\n") {
		p := piece{"paragraph", strings.TrimSpace(text)}
		switch last := len(all) - 1; {
		case strings.HasPrefix(p.Text, "```") && !strings.Contains(strings.TrimLeft(p.Text, "`"), "`"):
			fenced = !fenced
		case fenced || strings.HasPrefix(p.Text, "|"):
			p.Style = "table"
			if fenced {
				p.Style = "code"
			}
			if last >= 0 && all[last].Style == p.Style {
				all[last].Text += "\n" + text
			} else {
				all = append(all, piece{p.Style, text})
			}
		case p.Text != "":
			for _, mark := range blockMarks {
				if rest, ok := strings.CutPrefix(p.Text, mark.Text); ok {
					p = piece{mark.Style, rest}
					break
				}
			}
			all = append(all, p)
		}
	}
	return all
}

var cell = regexp.MustCompile(`((?:\\.|[^|\\])*)\|`)

// cells parts a table into rows, without the rule below its first.
func cells(table string) (rows [][]string) {
	for _, text := range strings.Split(table, "\n") {
		if strings.Trim(text, "|-: ") == "" {
			continue
		}
		var row []string
		for _, found := range cell.FindAllStringSubmatch(strings.TrimSpace(text)[1:], -1) {
			row = append(row, strings.TrimSpace(found[1]))
		}
		rows = append(rows, row)
	}
	return rows
}
