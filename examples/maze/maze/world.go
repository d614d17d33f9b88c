// Package maze is a small grid world and an agent that has to cross it.
package maze

import "math/rand/v2"

// The plan has walls (#), doors (D), hints (?), the start (S) and the goal (G).
var plan = []string{
	"#########################",
	"#S....#.......#.........#",
	"#.###.#.#####.#.#######.#",
	"#...#.D.....#.D.......#.#",
	"###.#.#.###.#.#######.#.#",
	"#?..#.#...#...#?....#...#",
	"###D#####.#####.###.###D#",
	"#.......#.....#...#.....#",
	"#.#####.#####D#####.###.#",
	"#.#?..#.#.....#.....#...#",
	"#.###.#.#.###.#.#####.###",
	"#.....#.D...#.#.....D..G#",
	"#########################",
}

// Cell is a place in the world.
type Cell struct{ X, Y int }

var start, goal = Cell{1, 1}, Cell{23, 11}

func (c Cell) tile() byte { return plan[c.Y][c.X] }

func (c Cell) neighbours() []Cell {
	var open []Cell
	for _, next := range []Cell{{c.X + 1, c.Y}, {c.X, c.Y + 1}, {c.X - 1, c.Y}, {c.X, c.Y - 1}} {
		if next.tile() != '#' {
			open = append(open, next)
		}
	}
	return open
}

// stepsToGoal is what a hint knows.
var stepsToGoal = func() map[Cell]int {
	steps := map[Cell]int{goal: 0}
	for queue := []Cell{goal}; len(queue) > 0; queue = queue[1:] {
		for _, next := range queue[0].neighbours() {
			if _, seen := steps[next]; !seen {
				steps[next], queue = steps[queue[0]]+1, append(queue, next)
			}
		}
	}
	return steps
}()

// world is one episode. After a door nothing moves for a while, and the agent is not told why.
type world struct {
	at       Cell
	tick     int
	cooldown int
	random   *rand.Rand
}

func (w *world) wait() { w.tick, w.cooldown = w.tick+1, max(0, w.cooldown-1) }

// move reports whether the agent got there. Pushing during a cooldown prolongs it, and now and then a step slips.
func (w *world) move(to Cell) bool {
	w.tick++
	if w.cooldown > 0 {
		w.cooldown -= w.random.IntN(3) / 2
		return false
	}
	if w.random.Float64() < 0.05 {
		return false
	}
	w.at = to
	if to.tile() == 'D' {
		w.cooldown = 6 + w.random.IntN(3)
	}
	return true
}

// hint returns the next cells on the way to the goal.
func (w *world) hint() (way []Cell) {
	for at := w.at; len(way) < 14 && at != goal; way = append(way, at) {
		for _, next := range at.neighbours() {
			if stepsToGoal[next] < stepsToGoal[at] {
				at = next
				break
			}
		}
	}
	return way
}
