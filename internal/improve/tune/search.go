package tune

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
)

// Run is one evaluation of a genome.
type Run struct {
	Genome Genome
	// Score is the fitness, negated where less is better, and -Inf for a run that failed.
	Score   float64
	Failure string
}

// Search is a trust-region search guided by a surrogate, which moves on when a region is exhausted.
type Search struct {
	Radius float64 `json:"radius"`
	Stalls int     `json:"stalls"`
	// Since is the first run of the history that belongs to the present region.
	Since int `json:"since"`
	// Exhausted has the best genome of each plateau.
	Exhausted []Genome `json:"exhausted"`
}

const (
	startRadius = 0.2
	minRadius   = 0.002
	// Variants are near-identical within plateauRadius, and a plateau is plateauStalls such generations without a gain.
	plateauRadius = 0.06
	plateauStalls = 2
	// taboo is how far a search stays from an exhausted region.
	taboo = 0.25

	// neighbours is how many runs the surrogate is fitted to.
	neighbours = 70
	// Each variant is the best of so many random points: near the region's centre, or anywhere.
	candidates    = 80
	farCandidates = 12
)

// proposer makes one generation's variants.
type proposer struct {
	*Search
	space   Space
	history []Run
	random  *rand.Rand
	like    Genome
	tried   map[string]bool
	points  []point // of the history, and then of the variants
}

// Propose returns n genomes that have not been run, as far as there are any. like gives the text genes.
func (s *Search) Propose(space Space, history []Run, like Genome, n int, random *rand.Rand) []Genome {
	p := &proposer{Search: s, space: space, history: history, random: random, like: like, tried: map[string]bool{}}
	for _, r := range history {
		p.note(r.Genome)
	}
	var variants []Genome
	if len(s.Exhausted) > 0 { // a fifth still polishes the best so far, in case the plateau was the peak
		p.Search = &Search{Radius: plateauRadius / 2}
		variants = p.refine(p.region(), n/5)
		p.Search = s
	}
	if region := p.region(); len(region) >= min(n, 5) {
		variants = append(variants, p.refine(region, n-len(variants))...)
	}
	for len(variants) < n {
		variants = append(variants, p.take(p.unexplored(len(variants))))
	}
	return variants
}

func (p *proposer) take(at point) Genome {
	g := p.space.genome(at, p.like)
	p.note(g)
	return g
}

func (p *proposer) note(g Genome) {
	p.tried[p.space.JSON(g)] = true
	p.points = append(p.points, p.space.point(g))
}

func (s *Search) exhausted(space Space, at point) bool {
	return slices.ContainsFunc(s.Exhausted, func(g Genome) bool { return space.distance(at, space.point(g)) < taboo })
}

// region returns the indexes of the runs in the present region that succeeded, the best first.
func (p *proposer) region() []int {
	var region []int
	for i := min(p.Since, len(p.history)); i < len(p.history); i++ {
		if p.history[i].Failure == "" && !p.exhausted(p.space, p.points[i]) {
			region = append(region, i)
		}
	}
	slices.SortStableFunc(region, func(a, b int) int { return cmp.Compare(p.history[b].Score, p.history[a].Score) })
	return region
}

// unexplored returns a point far from all that were tried. After a plateau, every third
// is instead its best genome with the least varied gene moved, which finds an untouched parameter.
func (p *proposer) unexplored(nth int) (farthest point) {
	gap := -1.0
	for range farCandidates {
		at := make(point, len(p.space))
		for i := range at {
			at[i] = p.random.Float64()
		}
		if len(p.Exhausted) > 0 && nth%3 == 2 {
			gene := leastVaried(p.space, p.history)[nth/3%len(p.space)]
			moved := p.space.point(p.like)
			moved[gene] = at[gene]
			at = moved
		}
		nearest := math.Inf(1)
		at = p.space.point(p.space.genome(at, p.like))
		for _, known := range p.points {
			nearest = min(nearest, p.space.distance(at, known))
		}
		if nearest > gap {
			farthest, gap = at, nearest
		}
	}
	return farthest
}

// leastVaried returns the indexes of the genes, the one that has varied least first.
func leastVaried(space Space, history []Run) []int {
	order, sum, squares := make([]int, len(space)), make([]float64, len(space)), make([]float64, len(space))
	for _, r := range history {
		for i, at := range space.point(r.Genome) {
			sum[i] += at
			squares[i] += at * at
		}
	}
	for i := range order {
		order[i] = i
		squares[i] -= sum[i] * sum[i] / float64(max(len(history), 1)) // about the mean
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(squares[a], squares[b]) })
	return order
}

// refine picks the most promising of many points around the region's best.
func (p *proposer) refine(region []int, n int) (variants []Genome) {
	if n == 0 || len(region) == 0 {
		return nil
	}
	near := make([]int, len(p.history))
	for i := range near {
		near[i] = i
	}
	top := p.points[region[0]]
	slices.SortStableFunc(near, func(a, b int) int {
		return cmp.Compare(p.space.distance(top, p.points[a]), p.space.distance(top, p.points[b]))
	})
	var (
		points []point
		scores []float64
	)
	for _, i := range near[:min(len(near), neighbours)] {
		points = append(points, p.points[i])
		scores = append(scores, p.history[i].Score)
	}
	model := fitSurrogate(p.space, points, scores)
	// The best score may be luck, so the centre is the good run that the surrogate believes in most.
	centre := p.points[slices.MaxFunc(region[:min(len(region), 8)], func(a, b int) int {
		x, _, _ := model.predict(p.points[a])
		y, _, _ := model.predict(p.points[b])
		return cmp.Compare(x, y)
	})]
	for range n {
		var best point
		promise := math.Inf(-1)
		for range candidates {
			at := p.around(centre)
			mean, variance, _ := model.predict(at)
			if hope := mean + math.Sqrt(variance); hope > promise && !p.exhausted(p.space, at) && !p.tried[p.space.JSON(p.space.genome(at, p.like))] {
				best, promise = at, hope
			}
		}
		if best == nil {
			break
		}
		mean, _, _ := model.predict(best)
		model.add(best, mean) // so that the next pick goes elsewhere
		variants = append(variants, p.take(best))
	}
	return variants
}

// around moves one gene of centre for sure, and about three by chance, however many there are.
func (p *proposer) around(centre point) point {
	at := slices.Clone(centre)
	radius := cmp.Or(p.Radius, startRadius)
	sure := p.random.IntN(len(centre))
	for i, gene := range p.space {
		switch {
		case i != sure && p.random.Float64() > 3/float64(len(at)+2):
		case gene.numeric():
			spread := radius
			if gene.Type == Int {
				spread = max(radius, 0.6/(gene.Max-gene.Min+1))
			}
			at[i] = max(0, min(1, at[i]+spread*p.random.NormFloat64()))
		case i == sure || p.random.Float64() < 0.3:
			at[i] = (float64(p.random.IntN(len(gene.Choices))) + 0.5) / float64(len(gene.Choices))
		}
	}
	return at
}

// Learn takes in the generation that starts at history[from], and reports whether it ends a plateau.
func (s *Search) Learn(space Space, history []Run, from int) (plateau bool) {
	s.Radius = cmp.Or(s.Radius, startRadius)
	before, latest := s.best(space, history[min(s.Since, from):from]), s.best(space, history[from:])
	if before.Genome == nil {
		return false
	}
	var scores []float64
	for _, r := range history {
		if r.Failure == "" {
			scores = append(scores, r.Score)
		}
	}
	slices.Sort(scores)
	// A gain counts if it is a hundredth of the way from a poor run to the best.
	if latest.Score > before.Score+0.01*(scores[len(scores)-1]-scores[len(scores)/10]) {
		s.Stalls = 0
		return false
	}
	s.Radius = max(s.Radius/2, minRadius)
	s.Stalls++
	return s.Stalls >= plateauStalls && (s.Radius <= plateauRadius || alike(space, history[from:]))
}

func alike(space Space, runs []Run) bool {
	return !slices.ContainsFunc(runs, func(r Run) bool {
		return space.distance(space.point(r.Genome), space.point(runs[0].Genome)) > 2*plateauRadius
	})
}

func (s *Search) best(space Space, runs []Run) Run {
	best := Run{Score: math.Inf(-1)}
	for _, r := range runs {
		if r.Score > best.Score && !s.exhausted(space, space.point(r.Genome)) {
			best = r
		}
	}
	return best
}

// Diversify leaves the present region for good.
func (s *Search) Diversify(space Space, history []Run) {
	if best := s.best(space, history[min(s.Since, len(history)):]); best.Genome != nil {
		s.Exhausted = append(s.Exhausted, maps.Clone(best.Genome))
	}
	s.Radius, s.Stalls, s.Since = startRadius, 0, len(history)
}
