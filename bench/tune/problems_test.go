package main

import (
	"math"
	"testing"

	"whet/internal/improve/tune"
	"whet/internal/whettest"
)

func TestEachFunctionPeaksWhereItShouldAndNotAtTheDefault(t *testing.T) {
	t.Chdir(whettest.Root())
	peaks := map[string]struct {
		at     string
		height float64
	}{"sphere": {"0", 0}, "rosenbrock": {"1", 0}, "rastrigin": {"0", 0}, "ackley": {"0", 0}, "deceptive": {"0.85", 1}}
	for _, p := range problems() {
		if p.noisy {
			continue
		}
		peak, genome := peaks[p.name], tune.Genome{}
		for _, gene := range p.space {
			genome[gene.Name] = peak.at
		}
		top, start := p.truth(genome), p.truth(p.space.Default())
		if math.Abs(top-peak.height) > 1e-9 || start > top-0.1 {
			t.Errorf("%s: %g at its peak, and %g at the default", p.name, top, start)
		}
	}
}
