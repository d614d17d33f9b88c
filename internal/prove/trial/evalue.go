package trial

import "math"

// Counts is one yes-or-no measure in both arms.
type Counts struct {
	Treated          int `json:"treated"`
	TreatedFailures  int `json:"treated_failures"`
	HeldBack         int `json:"held_back"`
	HeldBackFailures int `json:"held_back_failures"`
}

func (c *Counts) add(treated, failed bool) {
	n, failures := &c.HeldBack, &c.HeldBackFailures
	if treated {
		n, failures = &c.Treated, &c.TreatedFailures
	}
	*n++
	if failed {
		*failures++
	}
}

// Total is the number of conversations counted.
func (c Counts) Total() int { return c.Treated + c.HeldBack }

// Rates returns the share that failed in each arm, which is 0 for an empty arm.
func (c Counts) Rates() (treated, heldBack float64) {
	return float64(c.TreatedFailures) / float64(max(c.Treated, 1)), float64(c.HeldBackFailures) / float64(max(c.HeldBack, 1))
}

// difference is 0 while an arm is empty: it has no rate to compare.
func (c Counts) difference() float64 {
	if c.Treated == 0 || c.HeldBack == 0 {
		return 0
	}
	treated, heldBack := c.Rates()
	return treated - heldBack
}

// hypothesis says of the failure rates that treated - ratio*heldBack is at most
// margin (side +1) or at least margin (side -1), for every conversation.
type hypothesis struct{ side, ratio, margin float64 }

// bets is an e-value against a hypothesis.
//
// Whet draws each arm itself, with a known chance. Weighted by that chance, one
// conversation gives an unbiased estimate X of treated - ratio*heldBack, whatever
// the base rate is at that moment. Each bet multiplies its stake by 1 + s*(X - margin),
// which under the hypothesis does not grow on average. So by Ville's inequality the mean
// of the bets ever reaches 1/alpha with a chance of at most alpha: under drift, beside
// other trials, and however often we look. Each element holds one bet's log factor for the
// four things that a conversation can be: treated or not, failed or not.
type bets struct {
	factors [][4]float64
	count   float64 // with those that could go bankrupt, and so were never placed
}

// Each bet is the best one for some base rate and some ratio of odds.
var (
	baseRates  = [...]float64{0.03, 0.1, 0.2, 0.35, 0.55, 0.8}
	oddsRatios = [...]float64{1.25, 1.6, 2.2, 3.2, 5, 9}
)

func newBets(holdback float64, h hypothesis) bets {
	b := bets{count: float64(len(baseRates) * len(oddsRatios))}
	for _, base := range baseRates {
		for _, ratio := range oddsRatios {
			odds := base / (1 - base) * math.Pow(ratio, h.side)
			treated := odds / (1 + odds)
			mean := (1-holdback)*treated + holdback*base
			stake := holdback * (1 - holdback) * (treated - base) / (mean * (1 - mean))
			// Subtracting mean in both arms changes no expectation, and removes most of the variance.
			var factors [4]float64
			solvent := true
			for i, x := range [4]float64{(1 - mean) / (1 - holdback), -mean / (1 - holdback), (mean - h.ratio) / holdback, mean / holdback} {
				factor := 1 + stake*(x-h.margin)
				factors[i] = math.Log(factor)
				solvent = solvent && factor > 0
			}
			if solvent {
				b.factors = append(b.factors, factors)
			}
		}
	}
	return b
}

// betsOnFailures is an e-value against treated conversations failing at most ratio times as often as the others.
// It bets only on the arm that each failure comes from, so it holds however few of the passes are counted.
func betsOnFailures(holdback, ratio float64) bets {
	treatedShare := func(ratio float64) float64 { return ratio * (1 - holdback) / (ratio*(1-holdback) + holdback) }
	stated, b := treatedShare(ratio), bets{count: float64(len(oddsRatios))}
	for _, step := range oddsRatios {
		share := treatedShare(ratio * step)
		b.factors = append(b.factors, [4]float64{math.Log(share / stated), 0, math.Log((1 - share) / (1 - stated)), 0})
	}
	return b
}

// atLeast returns the e-value, or 0 where a quick bound shows it to be below floor.
func (b bets) atLeast(c Counts, floor float64) float64 {
	n := [4]float64{
		float64(c.TreatedFailures), float64(c.Treated - c.TreatedFailures),
		float64(c.HeldBackFailures), float64(c.HeldBack - c.HeldBackFailures),
	}
	var logs [len(baseRates) * len(oddsRatios)]float64
	best := math.Inf(-1)
	for i, f := range b.factors {
		logs[i] = n[0]*f[0] + n[1]*f[1] + n[2]*f[2] + n[3]*f[3]
		if logs[i] > best {
			best = logs[i]
		}
	}
	if math.Exp(best) < floor {
		return 0
	}
	var sum float64
	for _, l := range logs[:len(b.factors)] {
		sum += math.Exp(l)
	}
	return sum / b.count
}

func (b bets) rejects(c Counts) bool { return b.atLeast(c, threshold) >= threshold }

// Interval returns the differences in failure rate, treated less held back, that are not
// ruled out. Each end errs with a chance of 5% over the whole trial, so it is a 90% confidence sequence.
func Interval(holdback float64, c Counts) (low, high float64) {
	treated, heldBack := c.Rates()
	end := func(side float64) float64 {
		const step = 0.005
		margin := treated - heldBack
		for math.Abs(margin) < 1 && !newBets(holdback, hypothesis{side, 1, margin}).rejects(c) {
			margin = (math.Round(margin/step) - side) * step
		}
		return max(-1, min(1, margin))
	}
	return end(+1), end(-1)
}
