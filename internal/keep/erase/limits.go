package erase

import (
	"context"
	"errors"
	"math"
	"time"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/workspace"
)

// Pruned says what a prune deleted.
type Pruned struct {
	Conversations int   `json:"conversations"`
	BytesBefore   int64 `json:"bytes_before"`
	BytesAfter    int64 `json:"bytes_after"`
}

// Prune deletes old conversations until the limits hold or only needed ones are left, and gives the space back.
func (e Eraser) Prune(ctx context.Context, limits config.Prune, dryRun bool) (p Pruned, err error) {
	unlock, err := e.Dir.Lock(ctx, workspace.FreeLane)
	if err != nil {
		return p, err
	}
	defer unlock()
	if p.BytesBefore, err = store.Size(ctx, e.Store); err != nil {
		return p, err
	}
	p.BytesAfter = p.BytesBefore
	ids, err := e.overLimits(ctx, limits, p.BytesAfter)
	if err != nil || dryRun {
		p.Conversations = len(ids)
		return p, err
	}
	loose, err := e.pruneLoose(ctx, limits)
	if err != nil {
		return p, err
	}
	// How much space a conversation takes is only known once it is gone, so a size may need several rounds.
	for more := len(ids) > 0 || loose > 0; more; more = len(ids) > 0 {
		p.Conversations += len(ids)
		if err := errors.Join(pruneRows(ctx, e.Store, ids), e.reclaim(ctx)); err != nil {
			return p, err
		}
		if p.BytesAfter, err = store.Size(ctx, e.Store); err != nil {
			return p, err
		}
		if ids, err = e.overLimits(ctx, limits, p.BytesAfter); err != nil {
			return p, err
		}
	}
	return p, nil
}

// pruneLoose deletes the old events and signals that have no conversation, and counts them.
func (e Eraser) pruneLoose(ctx context.Context, limits config.Prune) (n int64, err error) {
	if limits.OlderThan <= 0 {
		return 0, nil
	}
	err = e.Store.Update(ctx, func(tx *store.Tx) (err error) {
		n, err = pruneLooseRows(ctx, tx, time.Now().Add(-time.Duration(limits.OlderThan)))
		return err
	})
	return n, err
}

// overLimits returns those that are too old, and as many more of the oldest as should bring the size down.
func (e Eraser) overLimits(ctx context.Context, limits config.Prune, size int64) (ids []string, err error) {
	if limits.OlderThan > 0 {
		ids, err = old(ctx, e.Store, time.Now().Add(-time.Duration(limits.OlderThan)), math.MaxInt64)
	}
	if err != nil || limits.MaxSize == 0 || size <= int64(limits.MaxSize) {
		return ids, err
	}
	all, err := old(ctx, e.Store, time.Now(), math.MaxInt64)
	if err != nil {
		return nil, err
	}
	const margin = 0.05 // so that one round is mostly enough
	share := 1 + margin - float64(limits.MaxSize)/float64(size)
	wanted := max(len(ids), int(math.Ceil(share*float64(len(all)))))
	return all[:min(wanted, len(all))], nil
}

// Shed deletes what is older than keep and has been passed on, as far as the cursor passedOn says.
func (e Eraser) Shed(ctx context.Context, keep time.Duration, passedOn string) error {
	upTo, err := store.Cursor(ctx, e.Store, passedOn)
	if err != nil {
		return err
	}
	ids, err := old(ctx, e.Store, time.Now().Add(-keep), upTo)
	if err != nil || len(ids) == 0 {
		return err
	}
	return errors.Join(pruneRows(ctx, e.Store, ids), e.collect(ctx))
}
