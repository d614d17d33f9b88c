package main

import "testing"

func TestACallCountsOnceHoweverOftenItIsFlagged(t *testing.T) {
	var s score
	s.add([]string{"a", "b", "a", "c"}, []string{"a", "c", "d"})
	s.add([]string{"e"}, []string{"f"})
	s.add(nil, []string{"g"})
	if want := (score{flagged: 4, hits: 2, found: 1}); s != want {
		t.Errorf("got %+v, want %+v", s, want)
	}
}
