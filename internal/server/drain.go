package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"whet/internal/capture/journal"
	"whet/internal/store"
)

// busyDrain is how often the journal is drained under heavy traffic. More at a time writes fewer pages for each call.
const busyDrain = 400 * time.Millisecond

// The share of the time that reading and storing calls takes tells how heavy traffic is for this machine.
const busyShare, pressedShare = 0.08, 0.25

// drainer returns the job that drains the journal, and that notes whether traffic presses the store.
func (s *Server) drainer() func(context.Context) error {
	last, busy, read := time.Now(), 0.0, time.Duration(0)
	return func(ctx context.Context) (err error) {
		for steady := true; steady && err == nil; { // under steady traffic it watches for a lull without a break
			steady = busy > busyShare && !s.awaitLull(ctx, last.Add(busyDrain))
			started := time.Now()
			err = s.drain(ctx)
			work := s.Proxy.Reading() - read
			if read += work; work > 0 { // with no calls, the time went on waiting for another writer
				work += time.Since(started)
			}
			busy, last = (busy+min(1, float64(work)/float64(time.Since(last))))/2, time.Now()
			s.pressed.Store(busy > pressedShare)
		}
		return err
	}
}

// awaitLull reports whether calls stopped coming for a moment before a deadline.
func (s *Server) awaitLull(ctx context.Context, deadline time.Time) bool {
	const moment = 10 * time.Millisecond
	for time.Now().Before(deadline) {
		seen := s.Proxy.Calls()
		if time.Sleep(moment); seen == s.Proxy.Calls() && s.Proxy.Open() == 0 || ctx.Err() != nil {
			return true
		}
	}
	return false
}

// drain stores the journal and the count of what was lost.
func (s *Server) drain(ctx context.Context) error {
	if s.Unusable != nil {
		return fmt.Errorf("calls get no added text, and wait in the journal: %w", s.Unusable)
	}
	err := errors.Join(journal.Drain(ctx, s.Dir, s.Store), s.storeReached(ctx))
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
