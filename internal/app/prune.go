package app

import (
	"context"
	"errors"
	"math"
	"time"

	"whet/internal/config"
	"whet/internal/keep/erase"
	"whet/internal/store"
)

// Pruned says what a prune deleted.
type Pruned struct {
	Conversations int   `json:"conversations"`
	BytesBefore   int64 `json:"bytes_before"`
	BytesAfter    int64 `json:"bytes_after"`
}

// Prune deletes old conversations until the limits hold or only needed ones are left, and gives the space back.
func (a *App) Prune(ctx context.Context, limits config.Prune, dryRun bool) (p Pruned, err error) {
	unlock, err := a.Dir.Lock(ctx, "cycle")
	if err != nil {
		return p, err
	}
	defer unlock()
	if p.BytesBefore, err = store.Size(ctx, a.Store); err != nil {
		return p, err
	}
	p.BytesAfter = p.BytesBefore
	ids, err := a.prunable(ctx, limits, p.BytesAfter)
	if err != nil || dryRun {
		p.Conversations = len(ids)
		return p, err
	}
	loose, err := a.pruneLoose(ctx, limits)
	if err != nil {
		return p, err
	}
	// How much space a conversation takes is only known once it is gone, so a size may need several rounds.
	for more := len(ids) > 0 || loose > 0; more; more = len(ids) > 0 {
		p.Conversations += len(ids)
		if err := errors.Join(erase.Prune(ctx, a.Store, ids), a.reclaim(ctx)); err != nil {
			return p, err
		}
		if p.BytesAfter, err = store.Size(ctx, a.Store); err != nil {
			return p, err
		}
		if ids, err = a.prunable(ctx, limits, p.BytesAfter); err != nil {
			return p, err
		}
	}
	return p, nil
}

// pruneLoose deletes the old events and signals that have no conversation, and counts them.
func (a *App) pruneLoose(ctx context.Context, limits config.Prune) (n int64, err error) {
	if limits.OlderThan <= 0 {
		return 0, nil
	}
	err = a.Store.Update(ctx, func(tx *store.Tx) (err error) {
		n, err = erase.PruneLoose(ctx, tx, time.Now().Add(-time.Duration(limits.OlderThan)))
		return err
	})
	return n, err
}

// prunable returns those that are too old, and as many more of the oldest as should bring the size down.
func (a *App) prunable(ctx context.Context, limits config.Prune, size int64) (ids []string, err error) {
	if limits.OlderThan > 0 {
		ids, err = erase.Old(ctx, a.Store, time.Now().Add(-time.Duration(limits.OlderThan)), math.MaxInt64)
	}
	if err != nil || limits.MaxSize == 0 || size <= int64(limits.MaxSize) {
		return ids, err
	}
	all, err := erase.Old(ctx, a.Store, time.Now(), math.MaxInt64)
	if err != nil {
		return nil, err
	}
	const margin = 0.05 // so that one round is mostly enough
	share := 1 + margin - float64(limits.MaxSize)/float64(size)
	wanted := max(len(ids), int(math.Ceil(share*float64(len(all)))))
	return all[:min(wanted, len(all))], nil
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
	p, err := s.Prune(ctx, limits, false)
	if p.Conversations > 0 {
		s.Log.Info("pruned", "conversations", p.Conversations, "bytes", p.BytesBefore-p.BytesAfter)
	}
	return errors.Join(err, s.Store.Update(ctx, func(tx *store.Tx) error { return tx.SetLastRun(ctx, job, time.Now()) }))
}
