package main

import (
	"strings"
	"testing"
)

func TestOnlyAGroupThatIsExactlyRightCounts(t *testing.T) {
	labels := strings.Split("aabbc", "")
	for groups, want := range map[string]float64{"11223": 1, "12334": 0.6, "11113": 0.2, "11111": 0, "12123": 0.2} {
		if got := accuracy(strings.Split(groups, ""), labels); got != want {
			t.Errorf("%s: got %g, want %g", groups, got, want)
		}
	}
}
