package tune

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"whet/internal/config"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Spec says what to tune. docs/tune.md describes it.
type Spec struct {
	Agent   string `yaml:"agent"`
	Name    string `yaml:"name"`
	Command string `yaml:"command"`
	Explore string `yaml:"explore"`
	Fitness struct {
		Pattern config.Regexp `yaml:"pattern"`
		JSON    string        `yaml:"json"`
		Goal    string        `yaml:"goal"`
	} `yaml:"fitness"`
	Genes       map[string]Gene `yaml:"genome"`
	Generations int             `yaml:"generations"`
	Variants    int             `yaml:"variants"`
	Parallel    int             `yaml:"parallel"`
	Reruns      *int            `yaml:"reruns"`
	Timeout     config.Duration `yaml:"timeout"`

	Dir   string `yaml:"-"` // where its commands run
	Space Space  `yaml:"-"`
}

// LoadSpec reads a spec and fills in its defaults.
func LoadSpec(path string) (*Spec, error) {
	text, err := workspace.ReadText(path)
	if err != nil {
		return nil, err
	}
	s, err := parseSpec(path, text)
	if err != nil {
		reason := unknownField.ReplaceAllString(trace.OneLine(err.Error()), `unknown key "$1"`)
		return nil, fmt.Errorf("%s: %s; docs/tune.md describes a spec", path, reason)
	}
	return s, nil
}

func parseSpec(path, text string) (*Spec, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	s := &Spec{Dir: dir}
	dec := yaml.NewDecoder(strings.NewReader(text))
	dec.KnownFields(true)
	if err := dec.Decode(s); err != nil && !errors.Is(err, io.EOF) { // an empty file is told what it lacks
		return nil, err
	}
	return s, s.complete(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
}

var (
	unknownField = regexp.MustCompile(`field (\S+) not found in type (struct \{.*?\}|\S+)`)
	geneName     = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	fitnessLine  = regexp.MustCompile(`(?m)^FITNESS \| *(\S+)`)
)

func (s *Spec) complete(name string) error {
	s.Agent = trace.AgentName(cmp.Or(s.Agent, filepath.Base(s.Dir)))
	s.Name = cmp.Or(s.Name, name)
	s.Generations = cmp.Or(s.Generations, 10)
	s.Variants = cmp.Or(s.Variants, 10)
	s.Reruns = cmp.Or(s.Reruns, new(3))
	s.Parallel = cmp.Or(s.Parallel, s.Variants)
	s.Timeout = cmp.Or(s.Timeout, config.Duration(10*time.Minute))
	s.Fitness.Goal = cmp.Or(s.Fitness.Goal, "max")
	switch {
	case s.Command == "" || len(s.Genes) == 0:
		return errors.New("it needs a `command` and a `genome`")
	case s.Fitness.Goal != "max" && s.Fitness.Goal != "min":
		return errors.New("fitness.goal is max or min")
	case s.Fitness.Pattern.Regexp != nil && s.Fitness.Pattern.NumSubexp() != 1:
		return errors.New("fitness.pattern needs one group, around the number")
	case min(s.Generations, s.Variants, s.Parallel) < 1 || *s.Reruns < 0:
		return errors.New("generations, variants and parallel are 1 or more, and reruns 0 or more")
	}
	for name, g := range s.Genes {
		g.Name = name
		if g.Type == Text && g.Default != nil && !slices.Contains(g.Choices, *g.Default) {
			g.Choices = append(g.Choices, *g.Default)
		}
		if err := g.check(); err != nil {
			return fmt.Errorf("genome.%s: %w", name, err)
		}
		s.Space = append(s.Space, g)
	}
	slices.SortFunc(s.Space, func(a, b Gene) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

func (g Gene) check() (err error) {
	switch {
	case !geneName.MatchString(g.Name):
		return errors.New("a name has only letters, digits and _, since it becomes a variable")
	case !slices.Contains([]GeneType{Int, Real, Choice, Text}, g.Type):
		return errors.New("type is int, real, choice or text")
	case g.numeric() && (!(g.Min < g.Max) || math.IsInf(g.Max-g.Min, 0) || g.Log && g.Min <= 0):
		return errors.New("it needs a min below its max, and above 0 with log")
	case g.Type == Int && (g.Min != math.Trunc(g.Min) || g.Max != math.Trunc(g.Max)):
		return errors.New("an int needs whole numbers for min and max")
	case !g.numeric() && len(g.Choices) == 0:
		return errors.New("a choice needs `choices`, and a text a `default`")
	case g.Default != nil:
		_, err = g.position(*g.Default)
	}
	return err
}

// study names the runs whose fitness can be compared.
func (s *Spec) study() string {
	return trace.HashID(s.Agent, s.Name, s.Command, fmt.Sprint(s.Fitness.Pattern.Regexp), s.Fitness.JSON, s.Fitness.Goal)
}

// fitness reads a run's output. The last value counts.
func (s *Spec) fitness(stdout string) (float64, error) {
	lines := strings.Split(strings.TrimSpace(stdout), "\n")
	found, expected := lines[len(lines)-1], "a line `FITNESS | NUMBER`, or a last line that is a number"
	if s.Fitness.JSON != "" {
		found, expected = "", "JSON with the field "+s.Fitness.JSON
		for _, line := range append([]string{stdout}, lines...) {
			if trace.ValidJSON(line) {
				found = cmp.Or(gjson.Get(line, s.Fitness.JSON).String(), found)
			}
		}
	} else if matches := cmp.Or(s.Fitness.Pattern.Regexp, fitnessLine).FindAllStringSubmatch(stdout, -1); len(matches) > 0 {
		found = matches[len(matches)-1][1]
	} else if s.Fitness.Pattern.Regexp != nil {
		found, expected = "", "a match of fitness.pattern"
	}
	v, err := strconv.ParseFloat(strings.TrimSpace(found), 64)
	if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
		return 0, errors.New("it printed no fitness: expected " + expected)
	}
	return v, nil
}
