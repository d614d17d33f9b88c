package trial

// Verdict is what the evidence on a change says.
type Verdict string

// The verdicts.
const (
	Undecided   Verdict = "undecided"
	Effective   Verdict = "effective"
	Ineffective Verdict = "ineffective"
	Harmful     Verdict = "harmful"
	Unexercised Verdict = "unexercised"
)

const (
	// threshold is 1/alpha: each claim is wrong in at most 5% of trials.
	threshold = 20
	// safeThreshold is stricter, at 1%: once a holdback has ended, harm can no longer be seen.
	safeThreshold = 100
	// worthwhile is the ratio of failure rates that a change must be able to reach: a drop by a third.
	worthwhile = 2.0 / 3
	// StatedHarm is the rise in a guard that must be ruled out before a holdback ends.
	StatedHarm = 0.10
	// tokenMargin lets a change make a few conversations dearer, since doing the job may take more.
	tokenMargin = 0.05
)

// Measure is one thing that is counted in both arms.
type Measure int

// The target, and the guards.
const (
	Target  Measure = iota // the pattern showed
	Others                 // any other failure did
	Outcome                // the outcome was poor
	Tokens                 // it took far more tokens than usual
	measures
)

// harmWeights share one level among the ways to be harmful: a weighted mean of e-values is an e-value.
var harmWeights = [measures]float64{0.55, 0.25, 0.1, 0.1}

// Observation is what one conversation showed.
type Observation struct {
	Treated   bool           `json:"treated"`
	Triggered bool           `json:"triggered"`
	Failed    [measures]bool `json:"failed"`
}

// Tally is all the conversations counted.
type Tally struct {
	Target    Counts `json:"target"`
	Others    Counts `json:"others"`
	Outcome   Counts `json:"outcome"`
	Tokens    Counts `json:"tokens"`
	Triggered int    `json:"triggered"`
}

// Of returns the counts of a measure.
func (t *Tally) Of(m Measure) *Counts {
	return [measures]*Counts{&t.Target, &t.Others, &t.Outcome, &t.Tokens}[m]
}

// Add counts a conversation.
func (t *Tally) Add(o Observation) {
	for m := range measures {
		t.Of(m).add(o.Treated, o.Failed[m])
	}
	if o.Triggered {
		t.Triggered++
	}
}

// Finding is what has been established. Nothing in it is ever taken back, except by harm.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	// Harm is the measure that showed it, for Harmful.
	Harm Measure `json:"harm,omitempty"`
	// Cleared says for each guard whether StatedHarm is ruled out.
	Cleared [measures]bool `json:"cleared"`

	// These are filled for people, when a trial is stored.
	Effect *float64 `json:"effect,omitempty"`
	Low    *float64 `json:"effect_low,omitempty"`
	High   *float64 `json:"effect_high,omitempty"`
	Needed *int     `json:"needed,omitempty"`
}

// Safe reports whether every guard is cleared.
func (f Finding) Safe() bool { return f.Cleared[Others] && f.Cleared[Outcome] && f.Cleared[Tokens] }

// Over reports whether there is nothing left to learn from withholding the change.
func (f Finding) Over() bool { return f.Verdict == Harmful || f.Verdict == Effective && f.Safe() }

// Test decides randomised trials that have one holdback.
type Test struct {
	holdback                float64
	benefit, futility, safe bets
	harm                    [measures]bets
}

// NewTest returns the test for a holdback above 0 and below 1.
func NewTest(holdback float64) *Test {
	harm := newBets(holdback, hypothesis{+1, 1, 0})
	return &Test{
		holdback: holdback,
		benefit:  newBets(holdback, hypothesis{-1, 1, 0}),
		futility: newBets(holdback, hypothesis{+1, worthwhile, 0}),
		safe:     newBets(holdback, hypothesis{-1, 1, StatedHarm}),
		harm:     [measures]bets{harm, harm, harm, newBets(holdback, hypothesis{+1, 1, tokenMargin})},
	}
}

// Look returns f with what the tally now shows. It may be called after every conversation.
// A bet can also win on a lopsided draw of arms, so a claim needs the rates to point its way too. That only lowers the chance of error.
func (t *Test) Look(tally *Tally, f Finding) Finding {
	var total, largest float64
	for m := range measures {
		var e float64
		if tally.Of(m).difference() > 0 {
			e = harmWeights[m] * t.harm[m].atLeast(*tally.Of(m), threshold/2)
		}
		total += e
		if e > largest {
			largest, f.Harm = e, m
		}
		f.Cleared[m] = f.Cleared[m] || m != Target && t.safe.atLeast(*tally.Of(m), safeThreshold) >= safeThreshold
	}
	if total >= threshold {
		f.Verdict = Harmful
		return f
	}
	f.Harm = Target
	switch {
	case f.Verdict == Effective || f.Verdict == Ineffective:
	case tally.Target.difference() < 0 && t.benefit.rejects(tally.Target):
		f.Verdict = Effective
	case t.futility.rejects(tally.Target):
		f.Verdict = Ineffective
	case tally.Triggered == 0 && tally.Target.Total() > 0:
		f.Verdict = Unexercised
	default:
		f.Verdict = Undecided
	}
	return f
}

// maxNeeded is where estimates of the traffic needed stop.
const maxNeeded = 1_000_000

// Needed estimates how many more conversations would decide a trial. It expects the rates
// seen so far, drawn towards a base rate and half of it while the counts are small.
func (t *Test) Needed(c Counts, base float64) int {
	const prior = 20 // conversations' worth
	heldBack := (float64(c.HeldBackFailures) + prior*base) / float64(c.HeldBack+prior)
	treated := (float64(c.TreatedFailures) + prior*heldBack/2) / float64(c.Treated+prior)
	more := 10.0
	for ; more < maxNeeded; more *= 1.15 {
		next, held := c, more*t.holdback
		next.Treated, next.TreatedFailures = c.Treated+int(more-held+0.5), c.TreatedFailures+int((more-held)*treated+0.5)
		next.HeldBack, next.HeldBackFailures = c.HeldBack+int(held+0.5), c.HeldBackFailures+int(held*heldBack+0.5)
		if t.benefit.rejects(next) || t.futility.rejects(next) {
			break
		}
	}
	unit := 10
	for float64(unit)*100 < more {
		unit *= 10
	}
	return min((int(more)+unit-1)/unit*unit, maxNeeded)
}
