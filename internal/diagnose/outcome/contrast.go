// Package outcome says why conversations failed where nothing printed an error, by setting each beside passed ones.
package outcome

import (
	"maps"
	"slices"
)

// Fault is a way in which a failed run differs.
type Fault string

// The faults. Each is a part of its signals' cause, and so is never renamed.
const (
	Extra    Fault = "extra"     // no passed run did this
	Repeated Fault = "repeated"  // it also did what passed runs did, to the same record
	Missing  Fault = "missing"   // every passed run did this
	Wrong    Fault = "wrong"     // passed runs did it with other arguments
	GaveUp   Fault = "gave_up"   // it changed nothing, once an attempt was refused
	PassedOn Fault = "passed_on" // it changed nothing, and handed off
	Idle     Fault = "idle"      // it changed nothing, where other attempts did
)

// Difference is one thing that sets a failed run apart.
type Difference struct {
	Fault Fault
	// Own is the failed run's call, and Theirs that of Peer. Either may be the zero Action.
	Own, Theirs Action
	Peer        *Run
	// Arguments names those that differ, the one that matters most first. A field of an object is "event.start".
	Arguments []string
}

// comparison is a failed run and the passed runs of its task.
type comparison struct {
	failed *Run
	passed []*Run
	free   map[[2]string]bool // by tool and argument
}

// Contrast returns the passed run that is nearest to a failed one, and what the failed one did differently.
// What any passed run did is no fault, and nor is leaving out what any left out. passed is not empty.
func Contrast(failed *Run, passed []*Run) (nearest *Run, differences []Difference) {
	c := comparison{failed, passed, map[[2]string]bool{}}
	var wanted []Action // what the nearest did, and the failed run did not
	least := -1
	for _, p := range passed {
		lacking := c.unmatched(p.Actions, failed.Actions)
		if distance := 2*len(lacking) + len(failed.Actions) - len(p.Actions); least < 0 || distance < least {
			nearest, wanted, least = p, lacking, distance
		}
	}
	differences, wanted = c.blame(c.unexcused(), nearest, wanted)
	for i, d := range differences {
		differences[i].Arguments = nil
		for _, name := range d.Arguments {
			differences[i].Arguments = append(differences[i].Arguments,
				d.Own.values[name].pinpoint(d.Theirs.values[name], name)...)
		}
	}
	differences = append(differences, c.missing(nearest, wanted)...)
	return nearest, withoutIncidentalHandOffs(differences)
}

// isFree reports whether an argument's value does not matter, as the passed runs that call the tool share none.
func (c comparison) isFree(tool, argument string) bool {
	free, known := c.free[[2]string{tool, argument}]
	if known {
		return free
	}
	callers := slices.DeleteFunc(slices.Clone(c.passed), func(p *Run) bool { return p.count(calling(tool)) == 0 })
	if len(callers) < 2 {
		free = wordedNames[lastWord(argument)]
	} else {
		free = !slices.ContainsFunc(callers[0].Actions, func(a Action) bool {
			agrees := func(b Action) bool { return b.Name == tool && a.values[argument].same(b.values[argument]) }
			return a.Name == tool && !slices.ContainsFunc(callers, func(p *Run) bool { return p.count(agrees) == 0 })
		})
	}
	c.free[[2]string{tool, argument}] = free
	return free
}

// differing names the arguments that matter and differ between two calls to one tool.
func (c comparison) differing(a, b Action) (names []string) {
	for _, name := range a.names {
		if !a.values[name].same(b.values[name]) && !c.isFree(a.Name, name) {
			names = append(names, name)
		}
	}
	for _, name := range b.names {
		if _, both := a.values[name]; !both && !b.values[name].same(value{}) && !c.isFree(a.Name, name) {
			names = append(names, name)
		}
	}
	return names
}

func (c comparison) equal(a Action) func(Action) bool {
	return func(b Action) bool { return a.Name == b.Name && len(c.differing(a, b)) == 0 }
}

// onSameRecord matches the calls that do what a does to the same thing, whatever their other arguments.
func (c comparison) onSameRecord(a Action) func(Action) bool {
	return func(b Action) bool {
		return a.Name == b.Name &&
			(a.subject == "" || a.values[a.subject].same(b.values[a.subject]) || c.isFree(a.Name, a.subject))
	}
}

// unmatched returns the actions that have no equal of their own among others.
func (c comparison) unmatched(actions, others []Action) (left []Action) {
	others = slices.Clone(others)
	for _, a := range actions {
		if i := slices.IndexFunc(others, c.equal(a)); i >= 0 {
			others = slices.Delete(others, i, i+1)
		} else {
			left = append(left, a)
		}
	}
	return left
}

// countable reports whether doing a again does more, as far as its arguments show.
func countable(a Action) bool {
	return !settingVerbs[verbOf(a.Name)] &&
		slices.ContainsFunc(slices.Collect(maps.Values(a.values)), func(v value) bool { return !v.prose })
}

// unexcused returns the failed run's actions that no passed run took, or took as often.
func (c comparison) unexcused() (actions []Action) {
	for i, a := range c.failed.Actions {
		nth := (&Run{Actions: c.failed.Actions[:i+1]}).count(c.equal(a))
		if nth > 1 && !countable(a) {
			continue
		}
		if !slices.ContainsFunc(c.passed, func(p *Run) bool { return p.count(c.equal(a)) >= nth }) {
			actions = append(actions, a)
		}
	}
	return actions
}

// blame sets each action against the wanted one that it stands for, if any. It returns the wanted ones that are left.
func (c comparison) blame(actions []Action, nearest *Run, wanted []Action) ([]Difference, []Action) {
	differences := make([]Difference, len(actions))
	pair := func(i int, fits func(Action) bool) {
		best, d := -1, &differences[i]
		for j, w := range wanted {
			if !fits(w) {
				continue
			}
			if names := c.differing(actions[i], w); len(names) > 0 && (best < 0 || len(names) < len(d.Arguments)) {
				best, *d = j, Difference{Wrong, actions[i], w, nearest, names}
			}
		}
		if best >= 0 {
			wanted = slices.Delete(wanted, best, best+1)
		}
	}
	for i, a := range slices.Backward(actions) { // of two tries, the later one stands
		pair(i, c.onSameRecord(a))
	}
	for i, a := range actions {
		if differences[i].Fault == "" && c.failed.count(c.onSameRecord(a)) == 1 {
			pair(i, calling(a.Name))
			if slices.Contains(differences[i].Arguments, a.subject) { // on another record, the rest is bound to differ
				differences[i].Arguments = []string{a.subject}
			}
		}
		if differences[i].Fault == "" {
			differences[i] = c.surplus(a, nearest)
		}
	}
	return differences, wanted
}

// surplus says what is wrong with an action that stands for none of the nearest run's.
func (c comparison) surplus(a Action, nearest *Run) Difference {
	alike := c.onSameRecord(a)
	for _, p := range slices.Concat([]*Run{nearest}, c.passed) {
		i := slices.IndexFunc(p.Actions, alike)
		if i < 0 {
			continue
		}
		names := c.differing(a, p.Actions[i])
		if len(names) == 0 || !slices.ContainsFunc(c.passed, func(p *Run) bool {
			return p.count(alike) >= c.failed.count(alike)
		}) {
			return Difference{Fault: Repeated, Own: a, Theirs: p.Actions[i], Peer: p}
		}
		return Difference{Wrong, a, p.Actions[i], p, names}
	}
	return Difference{Fault: Extra, Own: a, Peer: nearest}
}

// missing keeps the wanted actions that every passed run took, and more often than the failed one.
func (c comparison) missing(nearest *Run, wanted []Action) (differences []Difference) {
	for _, w := range wanted {
		alike := c.onSameRecord(w)
		done := c.failed.count(alike)
		for _, d := range differences {
			if alike(d.Theirs) {
				done++
			}
		}
		if (done == 0 || countable(w)) &&
			!slices.ContainsFunc(c.passed, func(p *Run) bool { return p.count(alike) <= done }) {
			differences = append(differences, Difference{Fault: Missing, Theirs: w, Peer: nearest})
		}
	}
	return differences
}

// withoutIncidentalHandOffs drops what is said of hand-offs beside a wrong change, which needs no more to explain it.
// A hand-off that took the place of an action stays.
func withoutIncidentalHandOffs(differences []Difference) []Difference {
	var wrongChange, missingChange bool
	for _, d := range differences {
		if !d.Own.HandOff && !d.Theirs.HandOff {
			wrongChange = wrongChange || d.Fault != Missing
			missingChange = missingChange || d.Fault == Missing
		}
	}
	return slices.DeleteFunc(differences, func(d Difference) bool {
		return d.Own.HandOff && wrongChange && !missingChange || d.Theirs.HandOff && (wrongChange || missingChange)
	})
}

// Inaction is for a failed run that has no passed one to be set beside. If it changed nothing, no change of its can be
// at fault, so a sign that one was called for is the likeliest cause. attempts are the other failed runs of its task.
// The signs in common are passed over.
func Inaction(failed *Run, attempts []*Run, common ...Fault) []Difference {
	if !failed.changedNothing() {
		return nil
	}
	if n := len(failed.Refused); n > 0 && !slices.Contains(common, GaveUp) {
		return []Difference{{Fault: GaveUp, Own: failed.Refused[n-1]}}
	}
	if i := slices.IndexFunc(failed.Actions, handsOff); i >= 0 && !slices.Contains(common, PassedOn) {
		return []Difference{{Fault: PassedOn, Own: failed.Actions[i]}}
	}
	if slices.Contains(common, Idle) {
		return nil
	}
	for _, other := range attempts {
		if i := slices.IndexFunc(other.Actions, func(a Action) bool { return !a.HandOff }); i >= 0 {
			return []Difference{{Fault: Idle, Theirs: other.Actions[i], Peer: other}}
		}
	}
	return nil
}
