package server

import (
	"context"
	"runtime"
	"time"
)

// busyRate is the calls a second, for each processor, above which a server is busy.
// Below it, there is time for the cycle to keep up.
const busyRate = 200

// traffic returns a function that reports whether the proxy has been busy since it was last asked.
func (s *Server) traffic() func() bool {
	calls, since := s.Proxy.Calls(), time.Now()
	return func() bool {
		rate := float64(s.Proxy.Calls()-calls) / time.Since(since).Seconds()
		calls = s.Proxy.Calls()
		since = time.Now()
		return rate > busyRate*float64(runtime.GOMAXPROCS(0))
	}
}

// pacer holds work to a fiftieth of the time while the server is busy.
type pacer struct {
	busy    func() bool
	resumed time.Time
}

// pace is called between steps of the work. It rests for 49 times the last step, or until the traffic eases.
func (p *pacer) pace(ctx context.Context) {
	const restsPerStep, lookEvery = 49, 250 * time.Millisecond
	until := time.Now().Add(restsPerStep * time.Since(p.resumed))
	for ctx.Err() == nil && time.Now().Before(until) && p.busy() {
		select {
		case <-ctx.Done():
		case <-time.After(lookEvery):
		}
	}
	p.resumed = time.Now()
}
