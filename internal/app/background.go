package app

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"whet/internal/capture/journal"
	"whet/internal/cycle"
	"whet/internal/store"
)

// job is work that a server repeats.
type job struct {
	name  string
	every time.Duration
	run   func(context.Context) error
	// rest is how many times its last duration the job waits at least, which bounds its share of the processor.
	rest int
}

// longestRest keeps one slow run from putting a job off for long.
const longestRest = 20 * time.Second

func (s *Server) jobs() []job {
	capture := []job{
		{name: "reload", every: 100 * time.Millisecond, run: s.reloader()},
		{name: "drain", every: 100 * time.Millisecond, run: s.drainer()},
	}
	if s.CaptureOnly || s.Unusable != nil {
		return capture
	}
	return append(capture,
		job{name: "cycle", every: time.Second, run: s.cycler(cycle.Free), rest: 9},
		job{name: "model stages", every: 2 * time.Second, run: s.cycler(cycle.Slow)},
		job{name: "prune", every: 2 * time.Second, run: s.pruneOnSchedule},
		job{name: "forget", every: time.Hour, run: s.CollectLitter}) // a forgotten conversation may go on
}

// repeat runs a job until ctx ends. A failure is logged once, not at every turn.
func (s *Server) repeat(ctx context.Context, j job) {
	var failure string
	for wait := j.every; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		started := time.Now()
		err := j.run(ctx)
		wait = max(j.every, min(time.Duration(j.rest)*time.Since(started), longestRest))
		switch {
		case err == nil:
			failure = ""
		case ctx.Err() == nil && err.Error() != failure:
			failure = err.Error()
			s.Log.Error("background work failed; traffic still flows", "job", j.name, "reason", store.Explain(err))
		}
	}
}

// reloader returns the job that gives the proxy new versions and a changed whet.yaml.
func (s *Server) reloader() func(context.Context) error {
	read := s.settings.Load().text
	return func(ctx context.Context) (err error) {
		if text := s.configText(); text != read {
			read = text
			err = s.Reload()
		}
		return errors.Join(err, s.Refresh(ctx))
	}
}

// Refresh gives the proxy the latest versions now, and not a moment later.
func (s *Server) Refresh(ctx context.Context) error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	setup, err := s.loadSetup(ctx)
	if setup != s.setup {
		s.setup = setup
		s.Proxy.Update(setup)
	}
	return err
}

// idleCycle is how often a cycle runs with nothing new, for what depends on the clock.
const idleCycle = 30 * time.Second

// busyCycle is how often a cycle runs under heavy traffic, which comes first.
const busyCycle = time.Minute

// cycler returns the job that runs a lane when something was stored, and otherwise only looks for edited files.
func (s *Server) cycler(lane cycle.Lane) func(context.Context) error {
	var (
		seen int64 = -1
		last       = time.Now()
		busy       = s.traffic()
	)
	return func(ctx context.Context) error {
		if busy() && time.Since(last) < busyCycle {
			return nil
		}
		seq, err := store.Seq(ctx, s.Store)
		if err != nil || seq == seen && time.Since(last) < idleCycle {
			return errors.Join(err, s.syncFiles(ctx))
		}
		seen = seq
		last = time.Now()
		report, err := cycle.Run(ctx, s.Env(giveWay(ctx, busy)), lane)
		for _, id := range report.Proposed {
			s.Log.Info("a change waits for approval", "change", id)
		}
		for _, id := range report.Decided {
			s.Log.Info("a trial has a verdict", "change", id)
		}
		return err
	}
}

// giveWay returns a progress function that holds a cycle to a fiftieth of the time while the server is busy.
func giveWay(ctx context.Context, busy func() bool) func(string) {
	resumed := time.Now()
	return func(string) {
		until := time.Now().Add(49 * time.Since(resumed))
		for ctx.Err() == nil && time.Now().Before(until) && busy() {
			time.Sleep(250 * time.Millisecond)
		}
		resumed = time.Now()
	}
}

// busyRate is the calls a second, for each processor, above which a server is busy. Below it, there is time for the cycle to keep up.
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

// busyDrain is how often the journal is drained under heavy traffic. More at a time writes fewer pages for each call.
const busyDrain = 400 * time.Millisecond

// drainer returns the job that drains the journal.
func (s *Server) drainer() func(context.Context) error {
	last, busy := time.Now(), s.traffic()
	return func(ctx context.Context) error {
		if busy() && time.Since(last) < busyDrain {
			return nil
		}
		last = time.Now()
		return s.drain(ctx)
	}
}

// drain stores the journal and the count of what was lost.
func (s *Server) drain(ctx context.Context) error {
	if s.Unusable != nil {
		return fmt.Errorf("calls get no added text, and wait in the journal: %w", s.Unusable)
	}
	err := journal.Drain(ctx, s.Dir, s.Store)
	counts := s.losses.take()
	if len(counts) == 0 {
		return err
	}
	lossErr := s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		for reason, n := range counts {
			err = errors.Join(err, tx.AddLoss(ctx, reason, n))
		}
		return err
	})
	if lossErr != nil {
		for reason, n := range counts {
			s.losses.add(reason, n)
		}
	}
	return errors.Join(err, lossErr)
}
