package hone

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"whet/internal/trace"
)

const (
	// maxEntrants is how many candidates race in one round.
	maxEntrants = 6
	// leastHeat is the fewest tasks after which candidates are compared.
	leastHeat = 6
)

// entrant is a candidate in a race.
type entrant struct {
	Attempt
	version trace.Version
	runs    map[int]trace.Run // by training task
	// squares sums the squares of what Gain sums, and chances how much there was to gain.
	squares, chances float64
}

func (a Attempt) points() float64 { return 100 * a.Gain / float64(a.Tasks) }

// helps reports whether the gain is above one standard error. That is a weak test: the proof comes at the end.
func (e *entrant) helps() bool { return e.Gain > 0 && e.Gain*e.Gain >= e.squares }

// loses reports whether it has broken more than it fixed, or has let too many chances go by.
func (e *entrant) loses(chances float64) bool {
	return e.Gain <= -2 || e.Gain <= 0 && e.chances >= max(4, chances/2)
}

// enter picks the candidates of a round: first those that helped in the last one and came second, then new ones.
func (s *search) enter(suggested []trace.Change) (entrants []*entrant) {
	var again []trace.Change
	for _, a := range s.runnersUp {
		again = append(again, a.Change)
	}
	for _, c := range slices.Concat(again, suggested) {
		same := func(a Attempt) bool { return a.Change.Kind == c.Kind && a.Text == c.Text }
		entered := slices.ContainsFunc(entrants, func(e *entrant) bool { return same(e.Attempt) })
		if entered || slices.ContainsFunc(s.Tried, same) || len(entrants) == maxEntrants {
			continue
		}
		v := s.Version
		v.Entries = append(slices.Clone(v.Entries), trace.Entry{Change: c})
		a := Attempt{Change: c, Kind: string(c.Kind), Text: c.Text, sources: conversations(s.Latest)}
		entrants = append(entrants, &entrant{Attempt: a, version: v, runs: map[int]trace.Run{}})
	}
	s.runnersUp = nil
	return entrants
}

// course orders the training tasks so that two that fall short come for each that passes: a candidate soon shows
// both whether it fixes anything and whether it breaks anything.
func (s *search) course() (order []int) {
	var short, passing []int
	for i, outcome := range s.without {
		if outcome < 1 {
			short = append(short, i)
		} else {
			passing = append(passing, i)
		}
	}
	// A file is often sorted by kind of task.
	mixed := func(a, b int) int {
		salt := fmt.Sprint(len(s.Tried))
		return cmp.Compare(trace.KeyOf(salt+s.training[a].Line), trace.KeyOf(salt+s.training[b].Line))
	}
	slices.SortStableFunc(short, mixed)
	slices.SortStableFunc(passing, mixed)
	for len(short)+len(passing) > 0 {
		n, m := min(2, len(short)), min(1, len(passing))
		order = append(append(order, short[:n]...), passing[:m]...)
		short, passing = short[n:], passing[m:]
	}
	return order
}

// race runs the entrants heat by heat, drops those that plainly lose, and keeps the best if it helps.
func (s *search) race(ctx context.Context, entrants []*entrant) error {
	var chances float64
	for _, outcome := range s.without {
		chances += 1 - outcome
	}
	alive, rest := slices.Clone(entrants), s.course()
	for len(rest) > 0 && len(alive) > 0 {
		heat := rest[:min(len(rest), max(leastHeat, len(s.training)/5))]
		// Whatever the others are given, one must be able to finish.
		alive = alive[:min(len(alive), 1+(s.left-len(rest))/len(heat))]
		if err := s.runHeat(ctx, alive, heat); err != nil {
			return err
		}
		rest = rest[len(heat):]
		alive = slices.DeleteFunc(alive, func(e *entrant) bool { return e.loses(chances) })
		slices.SortStableFunc(alive, func(a, b *entrant) int { return cmp.Compare(b.Gain, a.Gain) })
		if keep := max(2, (len(alive)+1)/2); len(rest) > 0 && len(alive) > keep { // a tie at the cut stays in
			cut := alive[keep-1].Gain
			alive = slices.DeleteFunc(alive, func(e *entrant) bool { return e.Gain < cut })
		}
	}
	s.conclude(entrants, slices.DeleteFunc(alive, func(e *entrant) bool { return !e.helps() }))
	return nil
}

func (s *search) runHeat(ctx context.Context, alive []*entrant, heat []int) error {
	var (
		versions []trace.Version
		tasks    []trace.Task
	)
	for _, task := range heat {
		for _, e := range alive {
			versions, tasks = append(versions, e.version), append(tasks, s.training[task])
		}
	}
	runs, err := s.run(ctx, trace.Count(len(alive), "candidate"), versions, tasks)
	for i, r := range runs {
		e, task := alive[i%len(alive)], heat[i/len(alive)]
		difference := r.Score() - s.without[task]
		e.runs[task], e.Tasks = r, e.Tasks+1
		e.Gain, e.squares, e.chances = e.Gain+difference, e.squares+difference*difference, e.chances+1-s.without[task]
	}
	return err
}

// conclude adds the best of those that help to the agent. Another that gained anything may fix other tasks,
// so it races again on top of the winner.
func (s *search) conclude(entrants, helping []*entrant) {
	if len(helping) == 0 {
		s.Say("None helped.")
	}
	for _, e := range entrants {
		switch e.Gain = math.Round(100*e.Gain) / 100; {
		case len(helping) > 0 && e == helping[0]:
			e.Kept, s.Version, s.Latest = true, e.version, nil
			for task := range s.training {
				s.without[task], s.Latest = e.runs[task].Score(), append(s.Latest, e.runs[task])
			}
			s.Say(fmt.Sprintf("Kept a %s, which gained %+.0f points on %s: %s", e.Kind, e.points(), trace.Count(e.Tasks, "task"),
				trace.Clip(trace.OneLine(e.Text), 200)))
		case len(helping) > 0 && e.helps():
			s.runnersUp = append(s.runnersUp, e.Attempt)
			continue
		case e.Tasks == 0: // the budget left it no heat
			continue
		}
		s.Tried = append(s.Tried, e.Attempt)
	}
}
