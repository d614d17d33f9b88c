package maze

import (
	"slices"
	"testing"
)

var patient = Genome{DoorWait: 8, StuckThreshold: 5, Backtrack: 2, Greed: 0.5, Novelty: 2, Axis: "x", Hints: "follow"}

func TestARunRepeatsWithItsSeedAndNeverPassesAWall(t *testing.T) {
	for seed := range uint64(20) {
		fitness, way := (&Agent{Genome: patient}).Run(seed)
		if again, _ := (&Agent{Genome: patient}).Run(seed); again != fitness {
			t.Errorf("seed %d: %g, and then %g", seed, fitness, again)
		}
		for i := 1; i < len(way); i++ {
			if !slices.Contains(way[i-1].neighbours(), way[i]) || slices.Index(way, way[i]) != i {
				t.Fatalf("seed %d: step %d of %v", seed, i, way)
			}
		}
		if arrived := way[len(way)-1] == goal; way[0] != start || arrived != (fitness >= 100) {
			t.Errorf("seed %d: fitness %g for %v", seed, fitness, way)
		}
	}
}

// The example has nothing to tune unless this holds.
func TestWaitingAfterADoorPays(t *testing.T) {
	total := func(g Genome) (sum float64) {
		for seed := range uint64(20) {
			fitness, _ := (&Agent{Genome: g}).Run(seed)
			sum += fitness
		}
		return sum
	}
	hasty := patient
	hasty.DoorWait = 0
	if total(patient) <= total(hasty) {
		t.Errorf("waiting scores %g, and pushing %g", total(patient), total(hasty))
	}
}
