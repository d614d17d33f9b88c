package server

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWorkRestsOnlyWhileTheServerIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct{ busyFor, rest time.Duration }{
			{0, 0}, {10 * time.Second, 10 * time.Second}, {time.Hour, 49 * time.Second},
		} {
			start := time.Now()
			p := pacer{func() bool { return time.Since(start) < c.busyFor }, start.Add(-time.Second)}
			p.pace(t.Context())
			if got := time.Since(start); got != c.rest {
				t.Errorf("after a second's work, with %v of heavy traffic, it rested for %v", c.busyFor, got)
			}
		}
	})
}
