package wire

import (
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// A request is mostly a history that only has to be stepped over. gjson steps a byte at a time, and these functions from
// quote to quote, which is about ten times as fast on prose. They give what gjson would.

// members is ForEach for an object or a list.
func members(of gjson.Result) iter.Seq2[gjson.Result, gjson.Result] {
	return func(yield func(key, value gjson.Result) bool) {
		for key, value := range places(of.Raw) {
			if !yield(key.in(of), value.in(of)) {
				return
			}
		}
	}
}

// elements returns those of a list. Anything else is read as by Array.
func elements(list gjson.Result) (all []gjson.Result) {
	if !list.IsArray() {
		return list.Array()
	}
	for _, element := range members(list) {
		all = append(all, element)
	}
	return all
}

// field returns a field of the object in body.
func field(body, name string) gjson.Result {
	root := gjson.Result{Raw: body}
	for key, value := range places(body) {
		if key.in(root).Str == name {
			return value.in(root)
		}
	}
	return gjson.Result{}
}

// fieldOnwards is field for reading the start of a list: Raw runs on to the end of body, since finding its own takes long.
func fieldOnwards(body, name string) gjson.Result {
	root := gjson.Result{Raw: body}
	for at := skipSpace(body, 0); at < len(body) && (body[at] == '{' || body[at] == ','); {
		key := valueAfter(body, at)
		if at = skipSpace(body, key.end); at == len(body) || body[at] != ':' {
			break
		}
		if key.in(root).Str == name {
			return place{skipSpace(body, at+1), len(body)}.in(root)
		}
		at = skipSpace(body, valueAfter(body, at).end)
	}
	return gjson.Result{}
}

// place is where a value is. That of an element's key is empty.
type place struct{ start, end int }

func (p place) in(parent gjson.Result) (r gjson.Result) {
	switch raw := parent.Raw[p.start:p.end]; {
	case raw == "":
		return r
	case len(raw) > 1 && raw[0] == '"' && raw[len(raw)-1] == '"' && !strings.Contains(raw, `\`):
		r = gjson.Result{Type: gjson.String, Raw: raw, Str: raw[1 : len(raw)-1]}
	default:
		r = gjson.Parse(raw)
	}
	r.Index = parent.Index + p.start
	return r
}

// places yields the keys and values of an object or a list, as far as the text makes sense.
func places(text string) iter.Seq2[place, place] {
	return func(yield func(key, value place) bool) {
		at := skipSpace(text, 0)
		if at == len(text) || text[at] != '{' && text[at] != '[' {
			return
		}
		for keyed := text[at] == '{'; ; {
			var key place
			value := valueAfter(text, at)
			if at = skipSpace(text, value.end); keyed {
				if at == len(text) || text[at] != ':' {
					return
				}
				key, value = value, valueAfter(text, at)
				at = skipSpace(text, value.end)
			}
			if value.start == value.end || !yield(key, value) || at == len(text) || text[at] != ',' {
				return
			}
		}
	}
}

func skipSpace(text string, i int) int {
	for i < len(text) && text[i] <= ' ' {
		i++
	}
	return i
}

// valueAfter finds the value that follows the mark at i.
func valueAfter(text string, i int) place {
	start, depth := skipSpace(text, i+1), 0
	for i = start; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			if i = trace.ClosingQuote(text, i); depth == 0 {
				return place{start, min(i+1, len(text))}
			}
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return place{start, i}
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return place{start, i + 1}
			}
		}
	}
	return place{start, len(text)}
}
