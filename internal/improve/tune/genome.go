package tune

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"whet/internal/trace"
)

// GeneType says what values a gene takes.
type GeneType string

// The types of gene.
const (
	Int    GeneType = "int"
	Real   GeneType = "real"
	Choice GeneType = "choice"
	// Text is free text such as a prompt. Only a model writes new values; the numeric search picks among Choices.
	Text GeneType = "text"
)

// Gene is one parameter.
type Gene struct {
	Name    string   `yaml:"-" json:"name"`
	Type    GeneType `yaml:"type" json:"type"`
	Min     float64  `yaml:"min" json:"min"`
	Max     float64  `yaml:"max" json:"max"`
	Log     bool     `yaml:"log" json:"log"` // search it on a logarithmic scale
	Choices []string `yaml:"choices" json:"choices,omitempty"`
	Default *string  `yaml:"default" json:"-"`
	Doc     string   `yaml:"doc" json:"doc,omitempty"`
}

func (g Gene) numeric() bool { return g.Type == Int || g.Type == Real }

// bounds gives every integer a stretch of the same width.
func (g Gene) bounds() (low, high float64) {
	low, high = g.Min, g.Max
	if g.Type == Int {
		low, high = low-0.499, high+0.499
	}
	return g.scale(low), g.scale(high)
}

func (g Gene) scale(v float64) float64 {
	if g.Log {
		return math.Log(v)
	}
	return v
}

// value returns the value at a position from 0 to 1.
func (g Gene) value(at float64) string {
	if !g.numeric() {
		return g.Choices[min(int(at*float64(len(g.Choices))), len(g.Choices)-1)]
	}
	low, high := g.bounds()
	v := low + at*(high-low)
	if g.Log {
		v = math.Exp(v)
	}
	if g.Type == Int {
		return strconv.FormatInt(int64(math.Round(v)), 10)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 5, 64), 64) // five digits, for people to read
	return strconv.FormatFloat(max(g.Min, min(g.Max, rounded)), 'g', -1, 64)
}

// position is the inverse of value. A text that is not among the choices is at -1.
func (g Gene) position(value string) (float64, error) {
	if !g.numeric() {
		switch i := slices.Index(g.Choices, value); {
		case i >= 0:
			return (float64(i) + 0.5) / float64(len(g.Choices)), nil
		case g.Type == Text:
			return -1, nil
		}
		return 0, fmt.Errorf("%s cannot be %q; its choices are %q", g.Name, value, g.Choices)
	}
	v, err := strconv.ParseFloat(value, 64)
	if err != nil || !(v >= g.Min && v <= g.Max) || g.Type == Int && v != math.Trunc(v) {
		return 0, fmt.Errorf("%s cannot be %q; it is of type %s, from %g to %g", g.Name, value, g.Type, g.Min, g.Max)
	}
	low, high := g.bounds()
	return (g.scale(v) - low) / (high - low), nil
}

// Space is the genes of a spec, in order.
type Space []Gene

// Genome is a value for each gene, as the text that the command is given.
type Genome map[string]string

// Default returns the genome in which each gene has its default, or else its middle value.
func (s Space) Default() Genome {
	g := Genome{}
	for _, gene := range s {
		switch {
		case gene.Default == nil:
			g[gene.Name] = gene.value(0.5)
		case gene.numeric() && !trace.ValidJSON(*gene.Default): // YAML also has .5 and +3
			g[gene.Name] = gene.respell(*gene.Default)
		default:
			g[gene.Name] = *gene.Default
		}
	}
	return g
}

// respell writes a value that the gene can take as the search would.
func (g Gene) respell(value string) string {
	number, _ := strconv.ParseFloat(value, 64) // position has checked it
	switch g.Type {
	case Int:
		return strconv.FormatInt(int64(number), 10)
	case Real:
		return strconv.FormatFloat(number, 'g', -1, 64)
	}
	return value
}

// Fit returns g with defaults for the genes that it lacks and without those that are gone, or says what is out of range.
func (s Space) Fit(g Genome) (Genome, error) {
	fitted := s.Default()
	for _, gene := range s {
		value, ok := g[gene.Name]
		if !ok {
			continue
		}
		if _, err := gene.position(value); err != nil {
			return nil, err
		}
		fitted[gene.Name] = gene.respell(value)
	}
	return fitted, nil
}

// JSON writes a genome with its numbers as numbers.
func (s Space) JSON(g Genome) string {
	values := map[string]any{}
	for _, gene := range s {
		values[gene.Name] = g[gene.Name]
		if gene.numeric() {
			values[gene.Name] = json.Number(g[gene.Name])
		}
	}
	data, _ := json.Marshal(values) // a fitted genome always encodes
	return string(data)
}

// point is a genome as positions.
type point []float64

func (s Space) point(g Genome) point {
	p := make(point, len(s))
	for i, gene := range s {
		p[i], _ = gene.position(g[gene.Name]) // the genome has been fitted
	}
	return p
}

// genome is the inverse of point. Free text, which has no position, is like's.
func (s Space) genome(p point, like Genome) Genome {
	g := Genome{}
	for i, gene := range s {
		g[gene.Name] = like[gene.Name]
		if p[i] >= 0 {
			g[gene.Name] = gene.value(p[i])
		}
	}
	return g
}

// choiceGap is the distance between any two values of a choice.
const choiceGap = 0.5

// distance is the root of the mean squared difference, so it does not grow with the number of genes.
func (s Space) distance(a, b point) float64 {
	var sum float64
	for i, gene := range s {
		if d := a[i] - b[i]; gene.numeric() {
			sum += d * d
		} else if d != 0 {
			sum += choiceGap * choiceGap
		}
	}
	return math.Sqrt(sum / float64(len(s)))
}
