package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"strconv"

	"whet/examples/maze/maze"
	"whet/internal/improve/tune"
)

// problem is something to maximise.
type problem struct {
	name    string
	space   tune.Space
	noisy   bool
	fitness func(g tune.Genome, seed int64) float64
}

// truth is a genome's fitness on seeds that no search has seen.
func (p problem) truth(g tune.Genome) (mean float64) {
	if !p.noisy {
		return p.fitness(g, 0)
	}
	for seed := range int64(100) {
		mean += p.fitness(g, 1<<40+seed) / 100
	}
	return mean
}

// function is a test function of n reals. The bounds are lopsided, so that no optimum is at the default in the middle.
func function(name string, n int, low, high float64, f func([]float64) float64) problem {
	p := problem{name: name}
	for i := range n {
		p.space = append(p.space, tune.Gene{Name: fmt.Sprint("x", i), Type: tune.Real, Min: low, Max: high})
	}
	p.fitness = func(g tune.Genome, _ int64) float64 {
		x := make([]float64, n)
		for i, gene := range p.space {
			x[i], _ = strconv.ParseFloat(g[gene.Name], 64)
		}
		return f(x)
	}
	return p
}

func sum(x []float64, term func(i int, v float64) float64) (total float64) {
	for i, v := range x {
		total += term(i, v)
	}
	return total
}

func problems() []problem {
	spec, err := tune.LoadSpec("examples/maze/tune.yaml")
	if err != nil {
		log.Fatalf("%v; run this from the project's folder", err)
	}
	return []problem{
		{"maze", spec.Space, true, func(g tune.Genome, seed int64) float64 {
			var agent maze.Agent
			if err := json.Unmarshal([]byte(spec.Space.JSON(g)), &agent.Genome); err != nil {
				log.Fatal(err)
			}
			fitness, _ := agent.Run(uint64(seed))
			return fitness
		}},
		function("sphere", 6, -3, 7, func(x []float64) float64 { return -sum(x, func(_ int, v float64) float64 { return v * v }) }),
		function("rosenbrock", 4, -5, 3, func(x []float64) float64 {
			return -sum(x[1:], func(i int, v float64) float64 {
				valley, peak := v-x[i]*x[i], 1-x[i]
				return 100*valley*valley + peak*peak
			})
		}),
		function("rastrigin", 5, -3, 6, func(x []float64) float64 {
			return -sum(x, func(_ int, v float64) float64 { return 10 + v*v - 10*math.Cos(2*math.Pi*v) })
		}),
		function("ackley", 6, -12, 30, func(x []float64) float64 {
			squares, waves := sum(x, func(_ int, v float64) float64 { return v * v }), sum(x, func(_ int, v float64) float64 { return math.Cos(2 * math.Pi * v) })
			return 20*math.Exp(-0.2*math.Sqrt(squares/6)) + math.Exp(waves/6) - 20 - math.E
		}),
		// A broad hill of height 0.7 takes most of the space. The peak of 1 is narrow, and in the far corner.
		function("deceptive", 4, 0, 1, func(x []float64) float64 {
			distance := func(to float64) float64 {
				return math.Sqrt(sum(x, func(_ int, v float64) float64 { return (v - to) * (v - to) }) / 4)
			}
			return max(0.7-distance(0.35), 1-2.8*distance(0.85))
		}),
	}
}
