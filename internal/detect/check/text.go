package check

import (
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Text returns the check as a change's text: a few lines of YAML.
func (c Check) Text() string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = errors.Join(encoder.Encode(c.tidy()), encoder.Close()) // strings always encode
	return strings.TrimSpace(text.String())
}

// Parse reads a change's text. It does not validate the check.
func Parse(text string) (Check, error) {
	root, err := document(text)
	if err != nil {
		return Check{}, err
	}
	return decode(root, strings.Split(text, "\n"))
}

// Validate refuses a change's text that is no check that could be applied.
func Validate(text string) error {
	c, err := Parse(text)
	if err != nil {
		return err
	}
	return c.Validate()
}

// ParseList reads and validates a file of checks, which is a YAML list of what Text gives.
func ParseList(text string) ([]Check, error) { return parseList(text, Check.Validate) }

// Listed is ParseList for a text that has passed it, without the cost of compiling.
func Listed(text string) []Check {
	checks, _ := parseList(text, func(Check) error { return nil })
	return checks
}

func parseList(text string, validate func(Check) error) ([]Check, error) {
	root, err := document(text)
	if err != nil || root.IsZero() || root.Tag == "!!null" {
		return nil, err
	}
	items := root.Content
	if root.Kind != yaml.SequenceNode {
		items = []*yaml.Node{root}
	}
	checks, lines := make([]Check, len(items)), strings.Split(text, "\n")
	for i, item := range items {
		if checks[i], err = decode(item, lines); err != nil {
			return nil, err
		}
		if err := validate(checks[i]); err != nil {
			return nil, invalidf("the check at line %d: %v", item.Line, err)
		}
	}
	return checks, nil
}

const quoteIt = "put the value in single quotes, or on a line of its own below `forbid: |`"

func document(text string) (*yaml.Node, error) {
	var doc yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	switch err := decoder.Decode(&doc); {
	case errors.Is(err, io.EOF):
		return &doc, nil
	case err != nil:
		return nil, invalidf("%s; if that is an expression or *, %s", strings.TrimPrefix(err.Error(), "yaml: "),
			quoteIt)
	case !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF):
		return nil, invalid("there is more after the first YAML document; write the checks as one list, without ---")
	}
	return doc.Content[0], nil
}

func decode(n *yaml.Node, lines []string) (c Check, err error) {
	const keys = "message, tool, forbid, ask, mode and quote"
	if n.Kind != yaml.MappingNode {
		return c, invalidf("line %d: a check is lines of `key: value`, with the keys %s", max(n.Line, 1), keys)
	}
	fields := map[string]*string{"message": &c.Message, "tool": &c.Tool, "forbid": &c.Forbid, "ask": &c.Ask,
		"mode": (*string)(&c.Mode), "quote": &c.Quote}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		switch field, known := fields[key.Value]; {
		case !known:
			return c, invalidf("line %d: a check has no %q; its keys are %s", key.Line, key.Value, keys)
		case field == nil:
			return c, invalidf("line %d: %s is there twice; start each check with a dash", key.Line, key.Value)
		case value.Kind != yaml.ScalarNode || opensWithTag(value, lines):
			return c, invalidf("line %d: YAML does not read this %s as text; %s", value.Line, key.Value, quoteIt)
		case value.Tag != "!!null":
			*field = value.Value
		}
		fields[key.Value] = nil
	}
	return c.tidy(), nil
}

// opensWithTag finds an unquoted negation, which YAML takes for a tag and drops without a word.
func opensWithTag(n *yaml.Node, lines []string) bool {
	if n.Line < 1 || n.Line > len(lines) {
		return false
	}
	line := []rune(lines[n.Line-1])
	return n.Column >= 1 && n.Column <= len(line) && line[n.Column-1] == '!'
}
