package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"whet/internal/trace"

	"github.com/google/jsonschema-go/jsonschema"
)

// Ask returns the model's answer as a T, a struct whose fields are all required.
// The answer is validated here, whatever the provider promises. One that is
// truncated or malformed is asked for once more, and is never used in part.
func Ask[T any](ctx context.Context, c *Client, req Request) (answer T, err error) {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		return answer, err
	}
	narrow(schema, req.Enums)
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return answer, err
	}
	if req.schema, err = json.Marshal(schema); err != nil {
		return answer, err
	}
	// Local servers constrain the output by the schema without showing it to the model.
	req.System += "\n\nAnswer with one JSON object that follows this schema, and nothing else:\n" + string(req.schema)
	check := func(text string) error {
		var value any
		data := []byte(jsonIn(text))
		if err := json.Unmarshal(data, &value); err != nil {
			return fmt.Errorf("the answer is not JSON: %w", err)
		}
		if err := resolved.Validate(value); err != nil {
			return err
		}
		var whole T // a failed decoding leaves some fields set
		if err := json.Unmarshal(data, &whole); err != nil {
			return err
		}
		answer = whole
		return nil
	}
	_, err = c.call(ctx, req, check)
	if failure, ok := errors.AsType[*Error](err); ok && (failure.Ending == Truncated || failure.Ending == Malformed) {
		if failure.Ending == Truncated {
			req.MaxTokens = max(2*cmp.Or(req.MaxTokens, defaultMaxTokens), defaultMaxTokens)
		}
		_, err = c.call(ctx, req, check)
	}
	return answer, err
}

// narrow reduces a schema to what every provider accepts: closed objects, required fields, enums and arrays.
func narrow(s *jsonschema.Schema, enums map[string][]string) {
	if types := slices.DeleteFunc(s.Types, func(t string) bool { return t == "null" }); len(types) == 1 {
		s.Type, s.Types = types[0], nil
	}
	s.Minimum, s.Maximum = nil, nil
	if s.Items != nil {
		narrow(s.Items, enums)
	}
	for name, property := range s.Properties {
		narrow(property, enums)
		for _, value := range enums[name] {
			property.Enum = append(property.Enum, value)
		}
	}
}

// jsonIn drops the reasoning and the code fence that some models put around an answer.
func jsonIn(text string) string {
	text = strings.TrimSpace(text)
	if trace.ValidJSON(text) {
		return text
	}
	if _, after, ok := strings.Cut(text, "</think>"); ok {
		text = after
	}
	if start, end := strings.Index(text, "{"), strings.LastIndex(text, "}"); start >= 0 && end > start {
		return text[start : end+1]
	}
	return text
}
