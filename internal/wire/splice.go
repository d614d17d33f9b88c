package wire

import (
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Spliced is a body with one stretch replaced. It stays in pieces, so that a long history is sent on without a copy.
type Spliced struct{ before, with, after string }

// Unchanged returns a body with nothing replaced.
func Unchanged(body string) Spliced { return Spliced{before: body} }

func (s Spliced) String() string { return s.before + s.with + s.after }

// Len is the length of String.
func (s Spliced) Len() int { return len(s.before) + len(s.with) + len(s.after) }

// worthJoining is the size up to which a copy costs less than it saves: net/http sends one string with its headers.
const worthJoining = 16 << 10

// Reader reads String.
func (s Spliced) Reader() io.Reader {
	if s.Len() <= worthJoining || s.Len() == len(s.before) {
		return strings.NewReader(s.String())
	}
	return io.MultiReader(strings.NewReader(s.before), strings.NewReader(s.with), strings.NewReader(s.after))
}

// splice replaces the bytes of s from start to end.
func splice(s string, start, end int, with string) Spliced { return Spliced{s[:start], with, s[end:]} }

// setField gives the object in body a field, or replaces it.
func setField(body, name, raw string) (Spliced, error) {
	body, err := sjson.SetRaw(body, name, raw)
	return Unchanged(body), err
}

// appendElement adds an element to an array that was found in body.
func appendElement(body string, array gjson.Result, element string) Spliced {
	end := array.Index + len(array.Raw) - 1
	if strings.TrimSpace(array.Raw[1:len(array.Raw)-1]) != "" {
		element = "," + element
	}
	return splice(body, end, end, element)
}

// appendParagraph adds text to a string that was found in body.
func appendParagraph(body string, str gjson.Result, text string) Spliced {
	gap := `\n\n`
	if str.Raw == `""` {
		gap = ""
	}
	end := str.Index + len(str.Raw) - 1
	return splice(body, end, end+1, gap+string(quoted(text)[1:]))
}

// attachContent adds text to the content of a message that was found in body.
func attachContent(body string, message gjson.Result, text string) (Spliced, error) {
	return extend(body, message.Get("content"), text, textBlock)
}

// extend adds text to a string that was found in body, or as a block to a list.
func extend(body string, content gjson.Result, text string, block func(string) string) (Spliced, error) {
	switch {
	case content.Type == gjson.String:
		return appendParagraph(body, content, text), nil
	case content.IsArray():
		return appendElement(body, content, block(text)), nil
	}
	return Spliced{}, errors.New("the message has no content to attach text to")
}
