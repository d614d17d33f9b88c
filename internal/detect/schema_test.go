package detect

import (
	"testing"

	"whet/internal/trace"
)

func TestSchemaFaults(t *testing.T) {
	tools := trace.Declare(`[{"type":"function","function":{"name":"ship","parameters":{"required":["order"],
		"properties":{"order":{"type":"integer"},"speed":{"type":["string","null"],"enum":["slow","fast"]}}}}},
		{"functionDeclarations":[{"name":"note","parameters":{"additionalProperties":true,
			"properties":{"text":{"type":"STRING"}}}}]}]`)
	for _, c := range []struct{ tool, arguments, want string }{
		{"ship", `{"order":1,"speed":"fast"}`, " "},
		{"ship", `{"order":1,"speed":null}`, " "},
		{"ship", `{"speed":3,"type":1}`, "unknown type"},
		{"ship", `{"speed":"fast"}`, "missing order"},
		{"ship", `{"order":"1"}`, "type order"},
		{"ship", `{"order":1,"speed":"now"}`, "enum speed"},
		{"ship", `{"order":"[REDACTED]"}`, " "},
		{"ship", `{"order":`, " "},
		{"note", `{"text":"a","more":1}`, " "},
		{"note", `{"text":1}`, "type text"},
		{"undeclared", `{"a":1}`, " "},
	} {
		if f := schemaFault(tools.Schema(c.tool), c.arguments); f.cause+" "+f.argument != c.want {
			t.Errorf("%s %s: got %+v, want %q", c.tool, c.arguments, f, c.want)
		}
	}
}
