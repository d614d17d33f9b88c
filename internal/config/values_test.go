package config

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"90s": 90 * time.Second, "7d": 7 * 24 * time.Hour, "1.5d": 36 * time.Hour} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	// A prune that took one of these for a shorter time would delete what it was told to keep.
	for _, text := range []string{"213504d", "999999d", "1h2d", "d"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%s: got %v, want an error", text, got)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]Size{"500MB": 500 << 20, "1.5 gib": 3 << 29, "2T": 2 << 40} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	if got, err := ParseSize("99999999TB"); err == nil {
		t.Errorf("a size past all counting gave %v", got)
	}
}
