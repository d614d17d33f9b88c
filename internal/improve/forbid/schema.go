package forbid

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/detect/check"
	"whet/internal/store"
	"whet/internal/trace"
)

// schemas returns each tool's latest declaration.
func (r *record) schemas(ctx context.Context, q store.Querier) (trace.Declarations, error) {
	declared := trace.Declarations{}
	for _, h := range r.toolLists {
		list, err := store.Message(ctx, q, h)
		if err != nil {
			return nil, err
		}
		declared.Add(gjson.Parse(list.Text()))
	}
	return declared, nil
}

var celTypes = map[string]string{"string": "string", "integer": "int, double", "number": "int, double",
	"boolean": "bool", "array": "list", "object": "map", "null": "null_type"}

func fromSchema(tool string, schema gjson.Result, calls []*call) (guesses []*guess) {
	if len(calls) < minSupport {
		return nil
	}
	add := func(forbid, message string) {
		guesses = append(guesses, &guess{basis: FromSchema, cost: len(guesses),
			Check: check.Check{Tool: tool, Forbid: forbid, Message: message}})
	}
	for _, name := range schema.Get("required").Array() {
		if identifier.MatchString(name.Str) {
			add("!has(args."+name.Str+")", fmt.Sprintf("Give %s its required argument %s.", tool, name.Str))
		}
	}
	for key, property := range schema.Get("properties").ForEach {
		name := key.Str
		if !identifier.MatchString(name) {
			continue
		}
		given := fmt.Sprintf("args.?%s.orValue(null) != null && ", name)
		var values, kinds, words []string
		for _, value := range property.Get("enum").Array() {
			values = append(values, literal(value))
		}
		if list := strings.Join(values, ", "); list != "" && len(list) < 600 && !strings.ContainsAny(list, "[{") {
			add(given+fmt.Sprintf("!(args.%s in [%s])", name, list),
				fmt.Sprintf("In %s, %s must be one of %s.", tool, name, list))
		}
		for _, kind := range property.Get("type").Array() {
			word := strings.ToLower(kind.Str)
			kinds, words = append(kinds, celTypes[word]), append(words, word)
		}
		if len(kinds) > 0 {
			add(given+fmt.Sprintf("!(type(args.%s) in [%s])", name, strings.Join(kinds, ", ")),
				fmt.Sprintf("In %s, %s must be of the JSON type %s.", tool, name, strings.Join(words, " or ")))
		}
	}
	return guesses
}

// misnames is the one check for an agent that gets the names of arguments wrong, whichever tool it calls.
func misnames() *guess {
	return &guess{basis: FromSchema, Check: check.Check{Tool: check.AnyTool,
		Message: "Use only the arguments that the tool declares, with all that it requires.",
		Forbid: `schema.?required.orValue([]).exists(name, !(name in args)) || has(schema.properties) && ` +
			`schema.?additionalProperties.orValue(false) == false && args.exists(name, !(name in schema.properties))`}}
}

func literal(value gjson.Result) string {
	if value.Type == gjson.String {
		return strconv.Quote(value.Str)
	}
	return value.Raw
}
