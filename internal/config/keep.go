package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Prune says what a server deletes once a day. A zero limit is not set.
type Prune struct {
	OlderThan Duration `yaml:"older_than"`
	MaxSize   Size     `yaml:"max_size"`
}

// Size is a number of bytes, written like 500MB or 10GB.
type Size int64

var (
	sizeForm  = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([KMGT])I?B?$`)
	sizeUnits = map[string]float64{"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
)

// ParseSize reads a size.
func ParseSize(s string) (Size, error) {
	m := sizeForm.FindStringSubmatch(strings.ToUpper(s))
	if m == nil {
		return 0, fmt.Errorf("%q is not a size; write it like 500MB or 10GB", s)
	}
	n, err := strconv.ParseFloat(m[1], 64)
	size := n * sizeUnits[m[2]]
	if err != nil || size >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is too large a size; write it like 500MB or 10GB", s)
	}
	return Size(size), nil
}

// UnmarshalYAML reads a size.
func (s *Size) UnmarshalYAML(n *yaml.Node) (err error) {
	if *s, err = ParseSize(n.Value); err != nil {
		return invalid(n, "%v", err)
	}
	return nil
}
