package wire

import (
	"strings"

	"whet/internal/filter"
)

// Editor passes the text of one reply through the filter, and leaves all else as it is.
type Editor interface {
	// Body edits a reply that was not streamed.
	Body(body string) string
	// Event returns what to send in place of an event.
	Event(Event) []Event
	// End returns what is still held when a stream stops without its proper end.
	End() []Event
}

// prose is the text of one reply on its way through the filter. It may come in several blocks.
type prose struct {
	filter filter.Filter
	whole  bool // each piece is all of a block

	stream   *filter.Stream
	original strings.Builder
	emptied  bool // the filter left nothing of some block
	shown    bool // the client has got something: text, or a tool call
}

// next returns what to deliver for a piece of text.
func (p *prose) next(text string) string {
	if text == "" {
		return ""
	}
	p.original.WriteString(text)
	if p.whole {
		result := p.filter.Text(text)
		p.emptied = p.emptied || result.Empty
		p.filter.StartsInReasoning = false
		return p.show(result.Text)
	}
	if p.stream == nil {
		p.stream, p.filter.StartsInReasoning = p.filter.Stream(), false
	}
	return p.show(p.stream.Next(text))
}

// reasoned notes reasoning in a field of its own: the server has taken it out of the text.
func (p *prose) reasoned() { p.filter.StartsInReasoning = false }

func (p *prose) show(text string) string {
	p.shown = p.shown || strings.TrimSpace(text) != ""
	return text
}

// flush ends a block, and returns the text that was held.
func (p *prose) flush() string {
	s := p.stream
	if s == nil {
		return ""
	}
	text := s.End()
	p.stream = nil
	p.emptied = p.emptied || s.Empty()
	return p.show(text)
}

// end ends the reply, and returns the text that was held, or the stand-in for a reply of which nothing is left.
func (p *prose) end() string {
	text := p.flush()
	if p.emptied && !p.shown {
		p.emptied = false
		return p.show(p.filter.Rescue(p.original.String()))
	}
	return text
}

// choices is the prose of each of a reply's alternatives.
type choices struct {
	filter  filter.Filter
	whole   bool
	byIndex map[int64]*prose
}

func (c *choices) get(index int64) *prose {
	if c.byIndex == nil {
		c.byIndex = map[int64]*prose{}
	}
	if c.byIndex[index] == nil {
		c.byIndex[index] = &prose{filter: c.filter, whole: c.whole}
	}
	return c.byIndex[index]
}
