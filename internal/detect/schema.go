package detect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/redact"
	"whet/internal/trace"
)

var badArguments = Detector{
	Name: trace.KindBadArguments,
	Doc:  "A tool call breaks the tool's own schema, and the tool reported no error.",
	run:  findBadArguments,
}

func findBadArguments(in Input) (signals []trace.Signal) {
	for _, c := range calls(in.Conversation) {
		for i := range c.ToolCalls {
			t := &c.ToolCalls[i]
			if t.IsError || t.Blocked || hitLimit(c) { // each of those is a signal already
				continue
			}
			if f := schemaFault(in.Tools[c.Tools].Schema(t.Name), t.Arguments); f.cause != "" {
				s := named(onCall(c, trace.KindBadArguments, trace.Warning), f.cause, faultTitles[f.cause],
					fmt.Sprintf("%s: %s in %s", t.Name, f.says, t.Arguments))
				s.ToolCallID, s.Detail.Subject = t.ID, f.argument
				signals = append(signals, s)
			}
		}
	}
	return signals
}

var faultTitles = map[string]string{
	"unknown": "Tool calls have an argument that the tool does not take",
	"missing": "Tool calls lack a required argument",
	"type":    "Tool calls give an argument of the wrong type",
	"enum":    "Tool calls give a value that the tool does not list",
}

type fault struct{ cause, argument, says string }

// schemaFault returns a call's first fault at the top level. A misnamed argument is also a missing one, so unknown
// names come first. A validator would not do: it cannot rank faults, and lets unknown names pass by default.
func schemaFault(schema gjson.Result, arguments string) (f fault) {
	if !schema.Get("properties").IsObject() || !trace.ValidJSON(arguments) {
		return f
	}
	properties, args := schema.Get("properties").Map(), gjson.Parse(arguments)
	extra := schema.Get("additionalProperties")
	open := len(properties) == 0 || extra.Bool() || extra.IsObject() ||
		schema.Get("[patternProperties,allOf,anyOf,oneOf].0").Exists()
	for name, value := range args.ForEach {
		property, known := properties[name.Str]
		kinds, allowed := property.Get("type").Array(), property.Get("enum").Array()
		same := func(other gjson.Result) bool { return other.String() == value.String() }
		switch {
		case !known && !open:
			return fault{"unknown", name.Str, "it takes no " + name.Str}
		case f.cause != "" || value.Type == gjson.Null: // models write null for what they leave out
		case strings.Contains(value.Str, redact.Mark):
		case len(kinds) > 0 && !slices.ContainsFunc(kinds, func(k gjson.Result) bool { return mayBe(value, k.Str) }):
			f = fault{"type", name.Str, name.Str + " is no " + kinds[0].Str}
		case len(allowed) > 0 && !slices.ContainsFunc(allowed, same):
			f = fault{"enum", name.Str, name.Str + " is not one of " + trace.Clip(property.Get("enum|@ugly").Raw, 200)}
		}
	}
	given := args.Map()
	for _, name := range schema.Get("required").Array() {
		if !given[name.Str].Exists() {
			return fault{"missing", name.Str, name.Str + " is missing"}
		}
	}
	return f
}

// mayBe reports whether a value is of a JSON type. It may be of one that JSON Schema does not have.
func mayBe(value gjson.Result, kind string) bool {
	switch strings.ToLower(kind) {
	case "string":
		return value.Type == gjson.String
	case "integer", "number":
		return value.Type == gjson.Number
	case "boolean":
		return value.IsBool()
	case "array":
		return value.IsArray()
	case "object":
		return value.IsObject()
	}
	return kind != "null"
}
