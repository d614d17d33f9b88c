package filter

import (
	"strings"

	"whet/internal/trace"
)

// code follows Markdown's code spans and fences, a byte at a time and without looking ahead.
type code struct {
	run        int // the length of the current run of backticks or tildes
	runOf      byte
	runStarted bool // the run is the first thing on its line
	lineUsed   bool

	open     int // the length of the run that opened the span or fence, or 0
	openWith byte
	sameLine bool // as the opening run
}

const minFence = 3

func (c *code) fenced() bool { return c.open >= minFence }

// feed takes the next byte, and reports whether it is code.
func (c *code) feed(b byte) bool {
	if c.run > 0 && b != c.runOf {
		c.endRun(b)
	}
	switch b {
	case '`', '~':
		if c.run == 0 {
			c.runOf, c.runStarted = b, !c.lineUsed
		}
		c.run++
		c.lineUsed = true
	case '\n':
		c.lineUsed, c.sameLine = false, false
		if !c.fenced() {
			c.open = 0
		}
	case ' ', '\t':
	default:
		c.lineUsed = true
	}
	return c.open > 0
}

// endRun lets the run that has just ended open or close code.
func (c *code) endRun(next byte) {
	closesFence := c.fenced() && c.run >= c.open && (c.runStarted || c.sameLine || next == '\n')
	closesSpan := !c.fenced() && c.run == c.open
	switch {
	case c.open == 0 && (c.runOf == '`' || c.run >= minFence && c.runStarted):
		c.open, c.openWith, c.sameLine = c.run, c.runOf, true
	case c.runOf == c.openWith && (closesFence || closesSpan):
		c.open = 0
	}
	c.run = 0
}

// within reports whether b would be code if it came next.
func (c *code) within(b byte) bool {
	ahead := *c
	return ahead.feed(b)
}

func (c *code) feedAll(s string) {
	// Once a line is in use, only a run and the line's end change anything.
	plain := strings.IndexByte(s, '`') < 0 && strings.IndexByte(s, '~') < 0
	for i := 0; i < len(s); i++ {
		if plain && c.lineUsed && c.run == 0 {
			n := strings.IndexByte(s[i:], '\n')
			if n < 0 {
				return
			}
			i += n
		}
		c.feed(s[i])
	}
}

// isJSON reports whether a reply is a JSON object or array, whose strings are data.
func isJSON(text string) bool {
	text = strings.TrimLeft(text, spaces)
	return text != "" && (text[0] == '{' || text[0] == '[') && trace.ValidJSON(text)
}
