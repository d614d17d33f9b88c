package maze

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
)

// Genome is the agent's parameters.
type Genome struct {
	DoorWait       int     `json:"door_wait"`       // ticks to stand still after a door
	StuckThreshold int     `json:"stuck_threshold"` // failed steps before it backtracks
	Backtrack      int     `json:"backtrack"`       // how many cells it then goes back
	Greed          float64 `json:"greed"`           // the pull towards the goal
	Novelty        float64 `json:"novelty"`         // the push away from where it has been
	Wander         float64 `json:"wander"`          // the chance of a random step
	Axis           string  `json:"axis"`            // x or y, which it prefers
	Hints          string  `json:"hints"`           // follow or ignore
}

// MaxTicks is the length of an episode.
const MaxTicks = 600

// Agent crosses the maze once.
type Agent struct {
	Genome
	// Route is cells that are known to lead to the goal, in order.
	Route []Cell
	Log   io.Writer

	world  world
	trail  []Cell
	plan   []Cell
	visits map[Cell]int
}

// Run returns the fitness, and the way that the agent took with its loops cut out.
func (a *Agent) Run(seed uint64) (fitness float64, way []Cell) {
	w := &a.world
	*w, a.trail, a.visits = world{at: start, random: rand.New(rand.NewPCG(seed, 7))}, []Cell{start}, map[Cell]int{}
	nearest, failed := stepsToGoal[start], 0
	for w.tick < MaxTicks && w.at != goal {
		next := a.choose()
		moved := w.move(next)
		a.say("NAV | moving to (%d,%d)", next.X, next.Y)
		if moved {
			failed, nearest = 0, min(nearest, stepsToGoal[next])
			a.arrive()
			continue
		}
		failed++
		if failed >= a.StuckThreshold {
			failed, a.plan = 0, slices.Clone(a.trail[max(0, len(a.trail)-1-a.Backtrack):len(a.trail)-1])
			slices.Reverse(a.plan)
			a.say("BACKTRACK | stuck at (%d,%d), going back %d cells", w.at.X, w.at.Y, len(a.plan))
		}
	}
	if w.at != goal {
		return float64(stepsToGoal[start] - nearest), a.trail
	}
	a.say("MILESTONE | reached the goal after %d ticks", w.tick)
	return float64(100 + MaxTicks - w.tick), a.trail
}

func (a *Agent) say(format string, args ...any) {
	if a.Log != nil {
		_, _ = fmt.Fprintf(a.Log, format+"\n", args...)
	}
}

func (a *Agent) choose() Cell {
	w := &a.world
	options := w.at.neighbours()
	if len(a.plan) > 0 && slices.Contains(options, a.plan[0]) {
		return a.plan[0]
	}
	if w.random.Float64() < a.Wander {
		return options[w.random.IntN(len(options))]
	}
	return slices.MaxFunc(options, func(x, y Cell) int { return cmp.Compare(a.appeal(x), a.appeal(y)) })
}

func (a *Agent) appeal(c Cell) float64 {
	appeal := -a.Greed*(math.Abs(float64(goal.X-c.X))+math.Abs(float64(goal.Y-c.Y))) - a.Novelty*float64(a.visits[c])
	if (a.Axis == "x") == (c.Y == a.world.at.Y) {
		appeal += 0.5
	}
	if i := slices.Index(a.Route, c); i >= 0 && i > slices.Index(a.Route, a.world.at) {
		appeal += 2
	}
	return appeal
}

func (a *Agent) arrive() {
	w := &a.world
	a.visits[w.at]++
	if len(a.plan) > 0 {
		a.plan = a.plan[1:]
	}
	if i := slices.Index(a.trail, w.at); i >= 0 {
		a.trail = a.trail[:i]
	}
	a.trail = append(a.trail, w.at)
	switch {
	case w.at.tile() == 'D':
		a.say("MILESTONE | passed the door at (%d,%d)", w.at.X, w.at.Y)
		for range a.DoorWait {
			w.wait()
		}
	case w.at.tile() == '?' && a.Hints == "follow":
		a.plan = w.hint()
		a.say("HINT | told the next %d steps", len(a.plan))
	}
}
