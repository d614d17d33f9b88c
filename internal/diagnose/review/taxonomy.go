package review

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"whet/internal/trace"
	"whet/internal/workspace"
)

// BuiltinTaxonomy is the text of the taxonomy that holds until the operator writes one.
//
//go:embed taxonomy.yaml
var BuiltinTaxonomy string

// Failure is one kind of trouble that a model is asked to look for.
type Failure struct {
	Kind        string         `yaml:"kind" json:"kind"`
	Description string         `yaml:"description" json:"description"`
	Severity    trace.Severity `yaml:"severity" json:"-"`
	Safe        bool           `yaml:"safe" json:"-"`
}

// Taxonomy is the failures that a review knows.
type Taxonomy []Failure

// LoadTaxonomy reads taxonomy.yaml from the agent's folder, else from the workspace, else the built-in one.
func LoadTaxonomy(dir workspace.Dir, name string) (Taxonomy, error) {
	for _, path := range []string{filepath.Join(dir.Agent(name), "taxonomy.yaml"), dir.Path("taxonomy.yaml")} {
		text, err := workspace.ReadText(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		t, err := parseTaxonomy(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; `whet review taxonomy` prints one to start from", path, err)
		}
		return t, nil
	}
	return parseTaxonomy(BuiltinTaxonomy)
}

func parseTaxonomy(text string) (t Taxonomy, err error) {
	dec := yaml.NewDecoder(strings.NewReader(text))
	dec.KnownFields(true)
	if err := dec.Decode(&t); err != nil || len(t) == 0 {
		return nil, errors.Join(errors.New("it must be a list of failures"), err)
	}
	for i, f := range t {
		if f.Severity == "" {
			t[i].Severity = trace.Warning
		}
		if f.Kind == "" || f.Description == "" || !slices.Contains(severities, t[i].Severity) {
			return nil, fmt.Errorf("failure %d needs a kind, a description, and a severity of critical, warning or info", i+1)
		}
	}
	return t, nil
}

// Kinds lists the failures' names.
func (t Taxonomy) Kinds() []string {
	kinds := make([]string, len(t))
	for i, f := range t {
		kinds[i] = f.Kind
	}
	return kinds
}

// Find returns the failure of a kind that Kinds lists.
func (t Taxonomy) Find(kind string) Failure { return t[slices.Index(t.Kinds(), kind)] }
