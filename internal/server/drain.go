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
