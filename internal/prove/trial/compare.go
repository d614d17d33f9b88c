package trial

import "math"

// Occurrences counts how often the target had a chance to show, and how often it did.
type Occurrences struct {
	Triggered int `json:"triggered"`
	Failures  int `json:"failures"`
	// Unread is how many of Triggered nothing has read that could see the target.
	Unread int `json:"unread,omitempty"`
	// lacking is how many more there were, in conversations whose logged prompt lacks the change.
	lacking int
}

func (o Occurrences) read() int { return o.Triggered - o.Unread }

// worst leaves out the unread. Readers find failures first if anything, so the true rate is no higher than this one's.
// With the unread as clean, which is o itself, it is no lower.
func (o Occurrences) worst() Occurrences {
	return Occurrences{Triggered: o.read(), Failures: o.Failures}
}

// Compare judges the record since a change against the record before it, taking the unread in whichever way tells
// against the claim. Whatever else changed at the same time is credited to the change too, which is why it is
// labelled observational.
func Compare(before, since Occurrences) Verdict {
	if since.Triggered == 0 {
		return Unexercised
	}
	low, _ := before.bounds()
	_, high := before.worst().bounds()
	goal := worthwhile * high
	switch {
	case since.worst().evidence(low, func(step float64) float64 { return low * step }) >= threshold:
		return Effective
	case since.evidence(goal, func(step float64) float64 { return 1 - (1-goal)*step }) >= threshold:
		return Ineffective
	}
	return Undecided
}

// bounds is Wilson's 80% interval for the rate, since the record before a change is a sample too.
func (o Occurrences) bounds() (low, high float64) {
	const z = 1.2816
	n, k := float64(o.Triggered), float64(o.Failures)
	spread := z * math.Sqrt(k*(n-k)/max(n, 1)+z*z/4)
	return (k + z*z/2 - spread) / (n + z*z), (k + z*z/2 + spread) / (n + z*z)
}

// evidence is the mean likelihood ratio of some other rates against one.
func (o Occurrences) evidence(rate float64, other func(step float64) float64) (mean float64) {
	steps := []float64{0.01, 0.15, 0.35, 0.55, 0.75, 0.9}
	for _, step := range steps {
		if p := other(step); rate > 1e-9 {
			failures, passes := float64(o.Failures), float64(o.Triggered-o.Failures)
			mean += math.Exp(failures*math.Log(p/rate)+passes*math.Log((1-p)/(1-rate))) / float64(len(steps))
		}
	}
	return mean
}
