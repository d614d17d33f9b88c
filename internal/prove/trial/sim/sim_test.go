package sim

import "testing"

// These are small runs of what bench/trials measures in full. The limits allow for their size.
const trials = 40

func TestAChangeThatDoesNothingIsSeldomCalledAnything(t *testing.T) {
	for _, s := range []Scenario{Drift, Beside, Delays, MixShift, SteadyThird, SteadySoon} {
		r := Run(s, trials, 500)
		if len(r.Effective) > 4 || len(r.Harmful) > 4 {
			t.Errorf("%s: effective %d and harmful %d times in %d", s.Name, len(r.Effective), len(r.Harmful), trials)
		}
		if s.Name == MixShift.Name && r.BeforeAndAfter < trials*3/4 {
			t.Errorf("before-and-after was fooled only %d times, so the scenario shows nothing", r.BeforeAndAfter)
		}
	}
}

func TestRealEffectsAreFound(t *testing.T) {
	if got := Median(Run(Helps, trials, 300).Effective, trials); got > 250 {
		t.Errorf("a drop is found at a median of %d", got)
	}
	if got := Median(Run(Hurts, trials, 400).Harmful, trials); got > 300 {
		t.Errorf("a rise is reverted at a median of %d", got)
	}
	if got := len(Run(TradesOff, 15, 5000).Harmful); got < 15 {
		t.Errorf("a trade-off is reverted %d times in 15", got)
	}
}

func TestAGoodChangeIsNotGivenUpBecauseItsFailuresAreReadFirst(t *testing.T) {
	if r := Run(HelpsSoon, trials, 1200); len(r.Ineffective) > 2 || len(r.Effective) < trials*3/4 {
		t.Errorf("ineffective %d and effective %d times in %d", len(r.Ineffective), len(r.Effective), trials)
	}
}
