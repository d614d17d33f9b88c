package main

import (
	"testing"

	"whet/internal/prove/trial"
)

func TestAPlaceboIsSeldomEffective(t *testing.T) {
	placebo := world{3, 0.4, 0.4}
	if at := placebo.evals(200, 60, 3); len(at[trial.Effective]) > 10 || len(at[trial.Harmful]) > 10 {
		t.Errorf("of 200 evals: %v", at)
	}
	if h := placebo.hones(100, 45, 2000); h.keptAny < 30 || h.effective > 5 {
		t.Errorf("of 100 searches, many should keep a placebo, and few prove it: %+v", h)
	}
}

func TestARealGainIsFound(t *testing.T) {
	gain := world{3, 0.4, 0.6}
	if at := gain.evals(100, 150, 1); len(at[trial.Effective]) < 90 {
		t.Errorf("of 100 evals: %v", at)
	}
	if h := gain.hones(100, 90, 4000); h.keptReal < 50 {
		t.Errorf("of 100 searches: %+v", h)
	}
}
