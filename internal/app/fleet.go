package app

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"whet/internal/cycle"
	"whet/internal/fleet"
	"whet/internal/keep/erase"
	"whet/internal/store"
)

// Node returns the workspace as a member of a fleet.
func (a *App) Node(kafka fleet.Kafka, log *slog.Logger) fleet.Node {
	return fleet.Node{Kafka: kafka, Store: a.Store, Env: func() cycle.Env { return a.Env(nil) }, Log: log}
}

// FollowsControl reports whether the workspace takes its versions from a fleet's control node.
func (a *App) FollowsControl(ctx context.Context) (bool, error) { return fleet.Follows(ctx, a.Store) }

// Beside runs work until main returns, and stops main if work fails.
func Beside(ctx context.Context, work, main func(context.Context) error) error {
	mainCtx, stopMain := context.WithCancel(ctx)
	defer stopMain()
	workCtx, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan error, 1)
	go func() {
		err := work(workCtx)
		if workCtx.Err() != nil && errors.Is(err, context.Canceled) {
			err = nil
		}
		done <- err
		stopMain()
	}()
	err := main(mainCtx)
	stopWork()
	return errors.Join(err, <-done)
}

// Shedding runs a gateway's or a worker's main, and meanwhile deletes what has been passed on and is older than keep.
// passedOn names the cursor that says how far that is.
func (a *App) Shedding(ctx context.Context, log *slog.Logger, keep time.Duration, passedOn string, main func(context.Context) error) error {
	return Beside(ctx, func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(max(keep/8, time.Second)):
			}
			if err := errors.Join(a.Reload(), a.shed(ctx, keep, passedOn)); err != nil && ctx.Err() == nil {
				log.Error("cannot delete old conversations", "reason", err)
			}
		}
	}, main)
}

func (a *App) shed(ctx context.Context, keep time.Duration, passedOn string) error {
	upTo, err := store.Cursor(ctx, a.Store, passedOn)
	if err != nil {
		return err
	}
	ids, err := erase.Old(ctx, a.Store, time.Now().Add(-keep), upTo)
	if err != nil || len(ids) == 0 {
		return err
	}
	return errors.Join(erase.Prune(ctx, a.Store, ids), a.collect(ctx))
}

// Gateway makes the server a fleet's gateway. serve is called once it has the versions, and what is left afterwards is published.
func (s *Server) Gateway(ctx context.Context, node fleet.Node, keep time.Duration, serve func(context.Context) error) error {
	s.CaptureOnly = true
	s.Metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "whet_spooled_conversations", Help: "Conversations that Kafka does not have whole yet."},
		func() float64 {
			n, _ := fleet.Backlog(context.Background(), s.Store) // a store that fails is logged elsewhere
			return float64(n)
		}))
	ready := make(chan struct{})
	err := Beside(ctx, func(ctx context.Context) error { return node.Gateway(ctx, func() { close(ready) }) }, func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case <-ready:
		}
		if err := s.Refresh(ctx); err != nil {
			return err
		}
		return s.Shedding(ctx, s.Log, keep, fleet.PublishedCursor, serve)
	})
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if n, _ := fleet.Backlog(last, s.Store); err == nil && n > 0 {
		s.Log.Info("publishing the spool, for ten seconds at most", "conversations", n)
	}
	if err == nil && errors.Join(s.drain(last), node.Flush(last)) != nil {
		s.Log.Warn("Kafka is away; the spool is published when this gateway starts again")
	}
	return err
}
