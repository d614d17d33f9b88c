package config

import (
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// invalid reports a bad value with its line.
func invalid(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
}

func oneOf[T ~string](n *yaml.Node, dst *T, allowed ...T) error {
	if !slices.Contains(allowed, T(n.Value)) {
		return invalid(n, "%q is not allowed here; use one of %v", n.Value, allowed)
	}
	*dst = T(n.Value)
	return nil
}

// Personal is a kind of personal data.
type Personal string

// The kinds of personal data that mark a turn sensitive.
const (
	Email Personal = "email"
	Phone Personal = "phone"
	Card  Personal = "card"
)

// UnmarshalYAML accepts the kinds only.
func (p *Personal) UnmarshalYAML(n *yaml.Node) error { return oneOf(n, p, Email, Phone, Card) }

// Share is a number from 0 to 1.
type Share float64

// UnmarshalYAML checks the range.
func (s *Share) UnmarshalYAML(n *yaml.Node) error {
	f, err := strconv.ParseFloat(n.Value, 64)
	if err != nil || !(f >= 0 && f <= 1) {
		return invalid(n, "%q is not a number from 0 to 1", n.Value)
	}
	*s = Share(f)
	return nil
}

// Holdback is the share of conversations that a change on trial is withheld from. The zero value is "auto".
type Holdback struct {
	Fixed bool
	Share float64
}

// UnmarshalYAML accepts "auto" or a share below 1.
func (h *Holdback) UnmarshalYAML(n *yaml.Node) error {
	if n.Value == "auto" {
		*h = Holdback{}
		return nil
	}
	var s Share
	if err := s.UnmarshalYAML(n); err != nil || s == 1 {
		return invalid(n, "holdback %q must be auto, or a share from 0 up to but not including 1, such as 0.2", n.Value)
	}
	*h = Holdback{Fixed: true, Share: float64(s)}
	return nil
}

// Duration is a positive length of time such as 90s, 1h or 7d.
type Duration time.Duration

// ParseDuration is time.ParseDuration with days, which mix with no other unit.
func ParseDuration(s string) (time.Duration, error) {
	days, ok := strings.CutSuffix(s, "d")
	if !ok {
		return time.ParseDuration(s)
	}
	asHours, err := time.ParseDuration(days + "h")
	if err != nil || strings.ContainsFunc(days, unicode.IsLetter) || asHours.Abs() > math.MaxInt64/24 {
		return 0, fmt.Errorf("%q is not a number of days, or is centuries long", s)
	}
	return 24 * asHours, nil
}

// UnmarshalYAML reads a duration. Zero becomes the shortest one, since the zero value means unset.
func (d *Duration) UnmarshalYAML(n *yaml.Node) error {
	v, err := ParseDuration(n.Value)
	if err != nil || v < 0 {
		return invalid(n, "%q is not a length of time; write it like 90s, 30m, 1h or 7d", n.Value)
	}
	*d = Duration(max(v, 1))
	return nil
}

// Regexp is a regular expression in Go's syntax.
type Regexp struct{ *regexp.Regexp }

// UnmarshalYAML compiles the expression.
func (r *Regexp) UnmarshalYAML(n *yaml.Node) error {
	re, err := regexp.Compile(n.Value)
	switch {
	case err != nil:
		return invalid(n, "%v", err)
	case re.MatchString(""):
		return invalid(n, "the pattern %q matches empty text, so it would match everywhere", n.Value)
	}
	r.Regexp = re
	return nil
}

// URL is an http or https address.
type URL string

// UnmarshalYAML checks the scheme and the host.
func (u *URL) UnmarshalYAML(n *yaml.Node) error {
	if _, ok := parseURL(n.Value); !ok {
		return invalid(n, "this needs a URL such as http://127.0.0.1:8080/v1")
	}
	*u = URL(n.Value)
	return nil
}

func parseURL(raw string) (*url.URL, bool) {
	u, err := url.Parse(raw)
	return u, err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
