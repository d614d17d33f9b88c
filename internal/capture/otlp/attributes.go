package otlp

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// attributes are a span's, with structured values as plain JSON.
type attributes map[string]gjson.Result

// get returns the first of the keys that has a value.
func (a attributes) get(keys ...string) gjson.Result {
	for _, key := range keys {
		if v := a[key]; v.Type != gjson.Null && (v.Type != gjson.String || v.Str != "" && v.Str != "__REDACTED__") {
			return v
		}
	}
	return gjson.Result{}
}

func (a attributes) text(keys ...string) string { return a.get(keys...).String() }

// number reads a count or a cost. It is nil for NaN, "n/a" and whatever else cannot be one.
func (a attributes) number(keys ...string) *float64 {
	n, err := strconv.ParseFloat(a.text(keys...), 64)
	if err != nil || math.IsNaN(n) || math.Abs(n) >= 1<<53 {
		return nil
	}
	return &n
}

// readAttributes reads an object, or OTLP's and Jaeger's lists of keys and values.
func readAttributes(list gjson.Result) attributes {
	a := attributes{}
	for key, item := range list.ForEach {
		if !list.IsArray() {
			a[key.Str] = item
		} else if value := item.Get("value"); value.IsObject() {
			a[item.Get("key").Str] = anyValue(value, 0)
		} else {
			a[item.Get("key").Str] = value
		}
	}
	return a
}

// spanAttributes also reads them as Phoenix exports them: nested by the parts of their names, or as columns beside the span's own.
func spanAttributes(span gjson.Result) attributes {
	list := span.Get("attributes")
	a := readAttributes(list)
	switch {
	case list.IsObject():
		for key, value := range list.ForEach {
			if value.IsObject() && !strings.Contains(key.Str, ".") {
				a.spread(key.Str, value)
			}
		}
	case !list.Exists():
		a["openinference.span.kind"] = span.Get("span_kind")
		for key, value := range span.ForEach {
			if name, ok := strings.CutPrefix(key.Str, "attributes."); ok && value.Type != gjson.Null {
				a.spread(name, value)
			}
		}
	}
	return a
}

// maxNameParts bounds how far a value is spread, since each level reads it again.
const maxNameParts = 10

// spread sets an attribute, and one for each value inside it.
func (a attributes) spread(name string, v gjson.Result) {
	a[name] = v
	if v.Type == gjson.JSON && strings.Count(name, ".") < maxNameParts {
		for key, inner := range v.ForEach {
			a.spread(name+"."+key.String(), inner)
		}
	}
}

// maxDepth bounds how deep structured values are followed.
const maxDepth = 64

// anyValue unwraps OTLP's typed value.
func anyValue(v gjson.Result, depth int) gjson.Result {
	for key, inner := range v.ForEach {
		var items []string
		switch kind, _, _ := strings.Cut(strings.TrimSuffix(key.Str, "Value"), "_"); {
		case depth > maxDepth:
		case kind == "array":
			for _, item := range inner.Get("values").Array() {
				items = append(items, cmp.Or(anyValue(item, depth+1).Raw, "null"))
			}
			return gjson.Parse("[" + strings.Join(items, ",") + "]")
		case kind == "kvlist":
			for _, item := range inner.Get("values").Array() {
				items = append(items, field(item.Get("key").Str, anyValue(item.Get("value"), depth+1).Raw))
			}
			return gjson.Parse("{" + strings.Join(items, ",") + "}")
		case kind == "int":
			return gjson.Parse(strconv.FormatInt(inner.Int(), 10))
		default:
			return inner
		}
	}
	return gjson.Result{}
}

// field writes one field of a JSON object.
func field(name, raw string) string {
	return string(gjson.AppendJSONString(nil, name)) + ":" + cmp.Or(raw, "null")
}

// object writes the attributes as JSON.
func (a attributes) object() trace.Meta {
	var fields []string
	for _, key := range slices.Sorted(maps.Keys(a)) {
		fields = append(fields, field(key, a[key].Raw))
	}
	if fields == nil {
		return ""
	}
	return trace.Meta("{" + strings.Join(fields, ",") + "}")
}

// tree rebuilds the list that was flattened into keys such as PREFIX0.message.role, for the first prefix that has any.
func (a attributes) tree(prefixes ...string) gjson.Result {
	for _, prefix := range prefixes {
		root := &branch{}
		for key := range a {
			if path, ok := strings.CutPrefix(key, prefix); ok && a.get(key).Exists() {
				root.put(strings.SplitN(path, ".", maxDepth), a[key].Raw)
			}
		}
		if raw := root.json(); strings.HasPrefix(raw, "[") {
			return gjson.Parse(raw)
		}
	}
	return gjson.Result{}
}

// branch is a value of a tree: JSON, or else children.
type branch struct {
	raw      string
	children map[string]*branch
}

func (b *branch) put(path []string, raw string) {
	for _, name := range path {
		if b.children == nil {
			b.children = map[string]*branch{}
		}
		if b.children[name] == nil {
			b.children[name] = &branch{}
		}
		b = b.children[name]
	}
	b.raw = raw
}

func (b *branch) json() string {
	if b.children == nil {
		return cmp.Or(b.raw, "null")
	}
	// Shorter names come first, which puts indexes in the order of their numbers.
	names := slices.SortedFunc(maps.Keys(b.children), func(x, y string) int { return cmp.Or(len(x)-len(y), cmp.Compare(x, y)) })
	_, err := strconv.Atoi(names[0])
	isObject := err != nil
	items := make([]string, len(names))
	for i, name := range names {
		items[i] = b.children[name].json()
		if isObject {
			items[i] = field(name, items[i])
		}
	}
	if isObject {
		return "{" + strings.Join(items, ",") + "}"
	}
	return "[" + strings.Join(items, ",") + "]"
}
