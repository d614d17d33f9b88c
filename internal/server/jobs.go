package server

import (
	"context"
	"errors"
	"time"

	"whet/internal/config"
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

// captureJobs are those that calls depend on.
func (s *Server) captureJobs() []job {
	return []job{
		{name: "reload", every: 100 * time.Millisecond, run: s.reload},
		{name: "drain", every: 100 * time.Millisecond, run: s.drainer()},
	}
}

// upkeepJobs work on what is stored.
func (s *Server) upkeepJobs() []job {
	if s.CaptureOnly || s.Unusable != nil {
		return nil
	}
	return []job{
		{name: "cycle", every: time.Second, run: s.cycler(cycle.Free), rest: 9},
		{name: "filter hits", every: 2 * time.Second, run: s.cycler(cycle.Urgent)},
		{name: "model stages", every: 2 * time.Second, run: s.cycler(cycle.Slow)},
		{name: "evals", every: 2 * time.Second, run: s.cycler(cycle.Evals)},
		{name: "prune", every: 2 * time.Second, run: s.pruneOnSchedule},
		{name: "forget", every: time.Hour, run: s.Eraser().CollectLitter}, // a forgotten conversation may go on
	}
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
			return errors.Join(err, s.SyncFiles(ctx))
		}
		seen = seq
		last = time.Now()
		pacer := pacer{busy, last}
		report, err := s.Cycle(nil).Paced(pacer.pace).Run(ctx, lane)
		for _, id := range report.Proposed {
			s.Log.Info("a change waits for approval", "change", id)
		}
		for _, id := range report.Decided {
			s.Log.Info("a trial has a verdict", "change", id)
		}
		return err
	}
}

// pruneOnSchedule prunes once a day.
func (s *Server) pruneOnSchedule(ctx context.Context) error {
	const job store.Job = "prune"
	limits := s.Config().Prune
	if limits == (config.Prune{}) {
		return nil
	}
	last, err := store.LastRun(ctx, s.Store, job)
	if err != nil || time.Since(last).Abs() < 24*time.Hour {
		return err
	}
	p, err := s.Eraser().Prune(ctx, limits, false)
	if p.Conversations > 0 {
		s.Log.Info("pruned", "conversations", p.Conversations, "bytes", p.BytesBefore-p.BytesAfter)
	}
	return errors.Join(err, s.Store.Update(ctx, func(tx *store.Tx) error {
		return tx.SetLastRun(ctx, job, time.Now())
	}))
}
