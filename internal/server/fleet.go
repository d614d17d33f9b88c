package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"whet/internal/app"
	"whet/internal/fleet"
)

// Node returns the workspace as a member of a fleet.
func Node(a *app.App, kafka fleet.Kafka, log *slog.Logger) fleet.Node {
	return fleet.Node{Kafka: kafka, Store: a.Store, Config: a.Config, Scanner: a.Scanner, Judge: a.Judge, Log: log}
}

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
func Shedding(ctx context.Context, a *app.App, log *slog.Logger, keep time.Duration, passedOn string,
	main func(context.Context) error) error {
	return Beside(ctx, func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(max(keep/8, time.Second)):
			}
			if err := errors.Join(a.Reload(), a.Eraser().Shed(ctx, keep, passedOn)); err != nil && ctx.Err() == nil {
				log.Error("cannot delete old conversations", "reason", err)
			}
		}
	}, main)
}

// Gateway makes the server a fleet's gateway.
// serve is called once it has the versions, and what is left afterwards is published.
func (s *Server) Gateway(ctx context.Context, node fleet.Node, keep time.Duration,
	serve func(context.Context) error) error {
	s.CaptureOnly = true
	s.Metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "whet_spooled_conversations",
		Help: "Conversations that Kafka does not have whole yet."},
		func() float64 {
			n, _ := fleet.Backlog(context.Background(), s.Store) // a store that fails is logged elsewhere
			return float64(n)
		}))
	ready := make(chan struct{})
	follow := func(ctx context.Context) error { return node.Gateway(ctx, func() { close(ready) }) }
	err := Beside(ctx, follow, func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case <-ready:
		}
		if err := s.Refresh(ctx); err != nil {
			return err
		}
		return Shedding(ctx, s.App, s.Log, keep, fleet.PublishedCursor, serve)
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
