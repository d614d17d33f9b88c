// Package sim runs seeded trials through the product's own arms and tests, looking after every conversation.
package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"whet/internal/agent"
	"whet/internal/prove/measure"
	"whet/internal/prove/trial"
	"whet/internal/trace"
)

// Holdback is the share that `holdback: auto` withholds.
const Holdback = 0.2

// Conversation is what a Scenario knows of one.
type Conversation struct {
	Index   int
	Treated bool
	// Beside is whether it is treated in a second trial that runs at the same time.
	Beside bool
}

// Scenario gives the chance that a conversation shows the target, and that it shows another failure.
type Scenario struct {
	Name  string
	Rates func(Conversation) (target, other float64)
	// Delay, if set, is how long after its start a conversation fails, and Horizon is when it is counted.
	Delay   func(Conversation, *rand.Rand) time.Duration
	Horizon time.Duration
	// Read, if set, says whether anything reads a conversation for the target, and how many conversations later.
	Read func(failed bool, random *rand.Rand) (read bool, lag int)
}

func either(treated bool, with, without float64) float64 {
	if treated {
		return with
	}
	return without
}

// later puts a failure in the first five minutes, or with the change anywhere in the first hour.
func later(c Conversation, random *rand.Rand) time.Duration {
	return time.Duration(random.Float64() * either(c.Treated, 60, 5) * float64(time.Minute))
}

func aThird(_ bool, random *rand.Rand) (bool, int) { return random.IntN(3) == 0, 0 }

// failuresFirst reads a failure at once, and a pass up to a thousand conversations later.
func failuresFirst(failed bool, random *rand.Rand) (bool, int) {
	return true, int(either(failed, 0, 1000*random.Float64()))
}

// The scenarios in which not every conversation is read at once.
var (
	SteadyThird = Scenario{Name: "nothing, a random third is read", Rates: Steady.Rates, Read: aThird}
	SteadySoon  = Scenario{Name: "nothing, failures are read sooner", Rates: Steady.Rates, Read: failuresFirst}
	HelpsThird  = Scenario{Name: "30% to 10%, a random third is read", Rates: Helps.Rates, Read: aThird}
	HelpsSoon   = Scenario{Name: "30% to 10%, failures are read sooner", Rates: Helps.Rates, Read: failuresFirst}
)

// The scenarios in which the change does nothing.
var (
	Steady = Scenario{Name: "nothing, steady", Rates: func(Conversation) (float64, float64) { return 0.3, 0.3 }}
	Drift  = Scenario{Name: "nothing, base rate drifts", Rates: func(c Conversation) (float64, float64) {
		wave := math.Sin(float64(c.Index) / 300)
		return 0.05 + 0.45*math.Exp(-float64(c.Index)/600), 0.3 + 0.2*wave
	}}
	Beside = Scenario{Name: "nothing, beside an effective trial", Rates: func(c Conversation) (float64, float64) {
		return either(c.Beside, 0.1, 0.3), either(c.Beside, 0.2, 0.4)
	}}
	Delays = Scenario{Name: "nothing, failures only come later", Rates: Steady.Rates, Delay: later, Horizon: time.Hour}
	// DelaysCountedEarly shows what the horizon is for.
	DelaysCountedEarly = Scenario{Name: "the same, counted after five minutes", Rates: Steady.Rates, Delay: later, Horizon: 5 * time.Minute}
	// MixShift makes the work easier at the very moment of the change, when the rate was 0.3.
	MixShift = Scenario{Name: "nothing, the task mix changes", Rates: func(Conversation) (float64, float64) { return 0.12, 0.3 }}
)

// The scenarios in which it does something.
var (
	Helps     = Scenario{Name: "30% to 10%", Rates: func(c Conversation) (float64, float64) { return either(c.Treated, 0.1, 0.3), 0.3 }}
	Hurts     = Scenario{Name: "10% to 30%", Rates: func(c Conversation) (float64, float64) { return either(c.Treated, 0.3, 0.1), 0.3 }}
	TradesOff = Scenario{Name: "30% to 10%, another 30% to 45%", Rates: func(c Conversation) (float64, float64) {
		return either(c.Treated, 0.1, 0.3), either(c.Treated, 0.45, 0.3)
	}}
)

// Result sums up the trials of one scenario. Each list has, for the trials that came to that verdict, the conversation at which they did.
type Result struct {
	Effective, Harmful, Ineffective []int
	// BeforeAndAfter counts the trials that a comparison with 300 earlier conversations, of which 30% failed, calls effective.
	BeforeAndAfter int
}

// Median returns the middle conversation count among all trials, counting one without the verdict as never.
func Median(at []int, trials int) int {
	if len(at) <= trials/2 {
		return math.MaxInt32
	}
	return slices.Sorted(slices.Values(at))[trials/2]
}

// Run runs trials of up to a number of conversations each.
func Run(s Scenario, trials, conversations int) (result Result) {
	test := trial.NewTest(Holdback, s.Read != nil)
	for n := range trials {
		result.add(s, test, n, conversations)
	}
	return result
}

// add runs the trial numbered n.
func (r *Result) add(s Scenario, test *trial.Test, n, conversations int) {
	var (
		state    = &agent.State{ArmKey: []byte(s.Name)}
		random   = rand.New(rand.NewPCG(uint64(n), uint64(trace.KeyOf(s.Name))))
		own      = trace.Entry{Change: trace.Change{ID: "own" + strconv.Itoa(n)}, Holdback: Holdback}
		other    = trace.Entry{Change: trace.Change{ID: "other" + strconv.Itoa(n)}, Holdback: Holdback}
		readings = map[int][]trial.Observation{} // by the conversation after which they come
		tally    trial.Tally
		finding  trial.Finding
		credited bool
	)
	for i := 0; i < conversations && !finding.Over(); i++ {
		id := strconv.Itoa(i)
		o := s.observe(Conversation{i, state.Arm(own, id) == trace.Treated, state.Arm(other, id) == trace.Treated}, random)
		if s.Read != nil {
			late := trial.Observation{Treated: o.Treated, Triggered: true, Results: measure.Results{o.Results[0]}}
			if read, lag := s.Read(o.Results[0] == measure.Fail, random); read {
				readings[i+lag] = append(readings[i+lag], late)
			}
			o.Results[0] = measure.Pending
		}
		for _, o := range append(readings[i], o) {
			tally.Add(o)
			before := finding.Verdict
			if finding = test.Look(&tally, finding); finding.Verdict != before {
				r.note(finding.Verdict, i+1)
			}
			if finding.Over() {
				break
			}
		}
		if !credited && i < 500 {
			since := trial.Occurrences{Triggered: tally.Target().Treated, Failures: tally.Target().TreatedFailures}
			if credited = trial.Compare(trial.Occurrences{Triggered: 300, Failures: 90}, since) == trial.Effective; credited {
				r.BeforeAndAfter++
			}
		}
	}
}

// observe draws what a conversation shows, in the order of measure.All.
func (s Scenario) observe(c Conversation, random *rand.Rand) trial.Observation {
	o := trial.Observation{Treated: c.Treated, Triggered: true}
	target, others := s.Rates(c)
	for m, rate := range []float64{target, others, 0.25, 0.1} {
		if o.Results[m] = measure.Pass; random.Float64() < rate {
			o.Results[m] = measure.Fail
		}
	}
	if s.Delay != nil && s.Delay(c, random) > s.Horizon {
		o.Results[0] = measure.Pass
	}
	return o
}

func (r *Result) note(v trial.Verdict, at int) {
	switch v {
	case trial.Effective:
		r.Effective = append(r.Effective, at)
	case trial.Harmful:
		r.Harmful = append(r.Harmful, at)
	case trial.Ineffective:
		r.Ineffective = append(r.Ineffective, at)
	}
}
