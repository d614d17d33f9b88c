package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Load reads the file at path. A missing file gives the defaults.
func Load(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &Config{}, nil
	}
	if err != nil {
		return nil, err
	}
	c, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// Parse reads the text of a whet.yaml. An unknown key or a bad value is an error that names its line.
func Parse(data []byte) (*Config, error) {
	var (
		c   Config
		doc yaml.Node
	)
	err := yaml.NewDecoder(bytes.NewReader(data)).Decode(&doc)
	if errors.Is(err, io.EOF) {
		return &c, nil
	}
	if err == nil {
		err = checkKeys(doc.Content[0], reflect.TypeFor[Config]())
	}
	if err == nil {
		err = doc.Decode(&c)
	}
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		return nil, errors.New(strings.Join(typeErr.Errors, "; "))
	}
	if err != nil && bytes.Contains(data, []byte("\n\t")) {
		err = fmt.Errorf("%w; YAML is indented with spaces, and this file has tabs", err)
	}
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	for name, raw := range c.Upstreams {
		if _, err := ParseUpstream(name, raw); err != nil {
			return nil, err
		}
	}
	if first, rest := cutDocument(data, doc); holdsSettings.Match(rest) {
		c.unreadFrom = bytes.Count(first, []byte("\n")) + 1
	}
	return &c, nil
}

var (
	documentMarker = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	holdsSettings  = regexp.MustCompile(`(?m)^[^#\n]*:`)
)

// cutDocument divides a file where its first document, doc, ends.
func cutDocument(data []byte, doc yaml.Node) (first, rest []byte) {
	offset, number := 0, 0
	for line := range bytes.Lines(data) {
		if number++; number > doc.Line && documentMarker.Match(line) {
			break
		}
		offset += len(line)
	}
	return data[:offset], data[offset:]
}

// ParseUpstream checks an upstream's name and base URL.
func ParseUpstream(name, raw string) (*url.URL, error) {
	if name == "" || strings.ContainsAny(name, "/?# ") {
		return nil, fmt.Errorf("upstream name %q must be one word, since it is part of a URL", name)
	}
	u, ok := parseURL(raw)
	if !ok {
		return nil, fmt.Errorf("upstream %s needs a URL such as http://127.0.0.1:11434", name)
	}
	return u, nil
}

// decodeFields is for a struct that checks itself once it is read. T must have its fields and not its
// UnmarshalYAML. What is no mapping leaves dst empty, so that the check can say what to write.
func decodeFields[T any](n *yaml.Node, dst *T) error {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	if err := checkKeys(n, reflect.TypeFor[T]()); err != nil {
		return err
	}
	return n.Decode(dst)
}

// checkKeys does the work of the decoder's KnownFields, and also says which keys would have been right.
func checkKeys(n *yaml.Node, t reflect.Type) error {
	if n.Kind == yaml.AliasNode || reflect.PointerTo(t).Implements(reflect.TypeFor[yaml.Unmarshaler]()) {
		return nil
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return checkKeys(n, t.Elem())
	case kind == reflect.Slice && n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			if err := checkKeys(item, t.Elem()); err != nil {
				return err
			}
		}
	case (kind == reflect.Map || kind == reflect.Struct) && n.Kind == yaml.MappingNode:
		for i := 0; i < len(n.Content); i += 2 {
			valueType, err := typeOfKey(n.Content[i], t)
			if err != nil {
				return err
			}
			if err := checkKeys(n.Content[i+1], valueType); err != nil {
				return err
			}
		}
	}
	return nil
}

func typeOfKey(key *yaml.Node, t reflect.Type) (reflect.Type, error) {
	if key.Tag == "!!merge" {
		return t, nil
	}
	if t.Kind() == reflect.Map {
		return t.Elem(), nil
	}
	var known []string
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		if name == key.Value {
			return f.Type, nil
		}
		if name != "" {
			known = append(known, name)
		}
	}
	return nil, invalid(key, "unknown key %q; the keys here are %s", key.Value, strings.Join(known, ", "))
}
