// Package tune searches an agent's parameters, generation by generation, and learns from every earlier run.
package tune

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
)

// Purpose says why a genome is run.
type Purpose string

// The purposes.
const (
	Variant    Purpose = "variant"
	Challenger Purpose = "challenger" // a generation's winner, on a fresh seed
	Incumbent  Purpose = "incumbent"  // the best so far, on that same seed
)

// Wanted is a run to be made. Slot is unique within a generation.
type Wanted struct {
	Generation, Slot int
	Purpose          Purpose
	Genome           Genome
	Seed             int64
}

// State is all that a tuning needs to resume.
type State struct {
	Seed       uint64 `json:"seed"`
	Generation int    `json:"generation"` // how many are complete
	Search     Search `json:"search"`
	// Planned is the variants of the generation under way.
	Planned []Genome `json:"planned,omitempty"`
	// Plateau means that the last generation ended one.
	Plateau   bool   `json:"plateau"`
	Start     Genome `json:"start"`
	Incumbent Genome `json:"incumbent"`
	// The fitness of each, in the spec's own terms. Fitness is from seeds that played no part in choosing the incumbent.
	StartFitness *float64 `json:"start_fitness"`
	Fitness      *float64 `json:"fitness"`
}

// Engine runs generations. It knows nothing of processes or the store.
type Engine struct {
	Space            Space
	Variants, Reruns int
	// Sign is 1 where more fitness is better, and else -1.
	Sign float64
	// Stay switches diversification off, for comparison.
	Stay bool
	// Evaluate returns the runs in the same order.
	Evaluate func(context.Context, []Wanted) ([]Run, error)

	State   State
	History []Run
}

// Plan settles the next generation's variants: the incumbent at first, then those suggested, then the numeric search's.
func (e *Engine) Plan(suggested []Genome) {
	s := &e.State
	if s.Generation == 0 {
		s.Planned = append(s.Planned, s.Incumbent)
		// Earlier tunings' best gets its chance to win this one too.
		if best := new(Search).best(e.Space, e.History); best.Genome != nil && !maps.Equal(best.Genome, s.Incumbent) {
			s.Planned = append(s.Planned, best.Genome)
		}
	}
	s.Planned = append(s.Planned, suggested...)
	s.Planned = s.Planned[:min(len(s.Planned), e.Variants)]
	if missing := e.Variants - len(s.Planned); missing > 0 {
		random := rand.New(rand.NewPCG(s.Seed, uint64(s.Generation)))
		s.Planned = append(s.Planned, s.Search.Propose(e.Space, e.History, s.Incumbent, missing, random)...)
	}
}

// want derives its seed from seedSlot, so that two runs can share one, and a resumed tuning gets the same.
func (e *Engine) want(slot int, purpose Purpose, g Genome, seedSlot int) Wanted {
	random := rand.New(rand.NewPCG(e.State.Seed, uint64(e.State.Generation+1)<<32|uint64(seedSlot)))
	return Wanted{e.State.Generation + 1, slot, purpose, g, int64(random.Int32())}
}

// Step runs the planned generation, and reports whether it replaced the incumbent.
func (e *Engine) Step(ctx context.Context) (replaced bool, err error) {
	s := &e.State
	wanted := make([]Wanted, len(s.Planned))
	for i, g := range s.Planned {
		wanted[i] = e.want(i, Variant, g, i)
	}
	runs, err := e.Evaluate(ctx, wanted)
	if err != nil {
		return false, err
	}
	if s.Generation == 0 && runs[0].Failure == "" {
		s.StartFitness, s.Fitness = new(e.Sign*runs[0].Score), new(e.Sign*runs[0].Score)
	}
	winner := slices.MaxFunc(runs, func(a, b Run) int { return cmp.Compare(a.Score, b.Score) })
	if winner.Failure == "" && !maps.Equal(winner.Genome, s.Incumbent) && (s.Fitness == nil || winner.Score > e.Sign**s.Fitness) {
		if replaced, err = e.challenge(ctx, winner); err != nil {
			return false, err
		}
	}
	from := len(e.History)
	e.History = append(e.History, runs...)
	s.Plateau = s.Search.Learn(e.Space, e.History, from) && !e.Stay
	if s.Plateau {
		s.Search.Diversify(e.Space, e.History)
	}
	s.Generation++
	s.Planned = nil
	return replaced, nil
}

// challenge runs the winner and the incumbent on the same fresh seeds, since the best of ten noisy runs is mostly lucky.
func (e *Engine) challenge(ctx context.Context, winner Run) (won bool, err error) {
	s := &e.State
	if e.Reruns == 0 {
		s.Incumbent, s.Fitness = winner.Genome, new(e.Sign*winner.Score)
		return true, nil
	}
	var wanted []Wanted
	for i := range e.Reruns {
		slot := len(s.Planned) + 2*i
		wanted = append(wanted, e.want(slot, Challenger, winner.Genome, slot), e.want(slot+1, Incumbent, s.Incumbent,
			slot))
	}
	runs, err := e.Evaluate(ctx, wanted)
	if err != nil {
		return false, err
	}
	var challenger, incumbent record
	for pair := range slices.Chunk(runs, 2) {
		challenger.add(pair[0])
		incumbent.add(pair[1])
	}
	if incumbent.successes > 0 {
		s.Fitness = new(e.Sign * incumbent.mean())
		if maps.Equal(s.Incumbent, s.Start) {
			s.StartFitness = s.Fitness
		}
	}
	if !challenger.beats(incumbent) {
		return false, nil
	}
	s.Incumbent, s.Fitness = winner.Genome, new(e.Sign*challenger.mean())
	return true, nil
}

// record is how one side of a challenge did.
type record struct {
	successes int
	sum       float64
}

func (r *record) add(run Run) {
	if run.Failure == "" {
		r.successes++
		r.sum += run.Score
	}
}

func (r *record) mean() float64 { return r.sum / float64(r.successes) }

// beats puts failing less before scoring more.
func (r *record) beats(other record) bool {
	if r.successes != other.successes {
		return r.successes > other.successes
	}
	return r.successes > 0 && r.mean() > other.mean()
}
