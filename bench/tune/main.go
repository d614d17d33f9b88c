// Command tune compares Whet's numeric search with its own variations, random search and Optuna's TPE, at equal evaluations.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"

	"whet/bench/internal/rig"
	"whet/internal/improve/tune"
)

const (
	seeds       = 20
	evaluations = 200
	// A later tuning is short. Its history is that of an earlier one of the same length.
	shortEvaluations = 60
)

// search runs the product's engine. Reruns count as evaluations, and a generation that would pass the budget does not count.
func search(p problem, seed uint64, budget int, stay bool, history []tune.Run) (tune.Genome, []tune.Run) {
	e := tune.Engine{Space: p.space, Variants: 10, Sign: 1, Stay: stay, History: history,
		State: tune.State{Seed: seed, Start: p.space.Default(), Incumbent: p.space.Default()}}
	if p.noisy {
		e.Reruns = 3
	}
	e.Evaluate = func(_ context.Context, tasks []tune.Wanted) (runs []tune.Run, _ error) {
		budget -= len(tasks)
		if budget < 0 {
			return nil, context.Canceled
		}
		for _, t := range tasks {
			runs = append(runs, tune.Run{Genome: t.Genome, Score: p.fitness(t.Genome, t.Seed)})
		}
		return runs, nil
	}
	for {
		e.Plan(nil)
		if _, err := e.Step(context.Background()); err != nil {
			return e.State.Incumbent, e.History
		}
	}
}

// best keeps the genome with the highest fitness seen.
type best struct {
	genome  tune.Genome
	fitness float64
}

func (b *best) try(p problem, g tune.Genome, random *rand.Rand) float64 {
	fitness := p.fitness(g, int64(random.Int32()))
	if b.genome == nil || fitness > b.fitness {
		*b = best{g, fitness}
	}
	return fitness
}

func randomSearch(p problem, seed uint64) tune.Genome {
	random := rand.New(rand.NewPCG(seed, 1))
	var b best
	for range evaluations {
		g := tune.Genome{}
		for _, gene := range p.space {
			switch u := random.Float64(); {
			case gene.Type == tune.Choice:
				g[gene.Name] = gene.Choices[random.IntN(len(gene.Choices))]
			case gene.Type == tune.Int:
				g[gene.Name] = strconv.Itoa(int(gene.Min) + random.IntN(int(gene.Max-gene.Min)+1))
			case gene.Log:
				g[gene.Name] = fmt.Sprint(gene.Min * math.Pow(gene.Max/gene.Min, u))
			default:
				g[gene.Name] = fmt.Sprint(gene.Min + u*(gene.Max-gene.Min))
			}
		}
		b.try(p, g, random)
	}
	return b.genome
}

func startTPE(python string) func(problem, uint64) tune.Genome {
	cmd := exec.Command(python, "bench/tune/tpe.py")
	stdin, err := cmd.StdinPipe()
	rig.Check(err)
	stdout, err := cmd.StdoutPipe()
	rig.Check(err)
	cmd.Stderr = os.Stderr
	rig.Check(cmd.Start())
	to, from := json.NewEncoder(stdin), json.NewDecoder(stdout)
	return func(p problem, seed uint64) tune.Genome {
		rig.Check(to.Encode(map[string]any{"seed": seed, "generations": evaluations / 10, "genes": p.space}))
		random := rand.New(rand.NewPCG(seed, 2))
		var b best
		for range evaluations / 10 {
			var (
				genomes []tune.Genome
				results []float64
			)
			rig.Check(from.Decode(&genomes))
			for _, g := range genomes {
				results = append(results, b.try(p, g, random))
			}
			rig.Check(to.Encode(results))
		}
		return b.genome
	}
}

func main() {
	python := flag.String("python", "", "a Python that has optuna, to run TPE too")
	flag.Parse()
	rig.Main(func(string) error { return compareAll(*python) })
}

func compareAll(python string) error {
	var tpe func(problem, uint64) tune.Genome
	if python != "" {
		tpe = startTPE(python)
	}
	fmt.Printf("Median true fitness over %d seeds; higher is better. In brackets: the seeds on which the first of the pair wins.\n", seeds)
	missed := false
	for _, p := range problems() {
		measure := func(run func(seed uint64) tune.Genome) (results []float64) {
			for seed := range uint64(seeds) {
				results = append(results, p.truth(run(seed+1)))
			}
			return results
		}
		compare := func(claim string, required bool, a, b []float64) {
			wins := 0
			for i := range a {
				if a[i] > b[i] {
					wins++
				}
			}
			x, y := rig.Median(a), rig.Median(b)
			verdict := rig.Verdict(x > y)
			missed = missed || required && x <= y
			if !required {
				verdict = "    "
			}
			fmt.Printf("%s  %-11s %-44s %10.4g against %10.4g  (%d)\n", verdict, p.name, claim, x, y, wins)
		}
		own := measure(func(seed uint64) tune.Genome { g, _ := search(p, seed, evaluations, false, nil); return g })
		compare("default, random search: 200 evaluations", true, own, measure(func(seed uint64) tune.Genome { return randomSearch(p, seed) }))
		compare("diversification, none: 200", p.name == "deceptive", own,
			measure(func(seed uint64) tune.Genome { g, _ := search(p, seed, evaluations, true, nil); return g }))
		compare("history, cold start: 60", true, measure(func(seed uint64) tune.Genome {
			_, history := search(p, seed+1000, shortEvaluations, false, nil)
			g, _ := search(p, seed, shortEvaluations, false, history)
			return g
		}), measure(func(seed uint64) tune.Genome { g, _ := search(p, seed, shortEvaluations, false, nil); return g }))
		if tpe != nil {
			compare("default, Optuna's TPE: 200", false, own, measure(func(seed uint64) tune.Genome { return tpe(p, seed) }))
		}
	}
	if missed {
		return errors.New("a target was missed")
	}
	return nil
}
