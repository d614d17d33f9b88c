package app

import (
	"context"
	"errors"
	"time"

	"whet/internal/capture/journal"
	"whet/internal/keep/erase"
	"whet/internal/pattern"
	"whet/internal/store"
)

// collect deletes the text that nothing refers to. A proxy does not send again what it believes to be
// stored, so it is first made to doubt that, and what it recorded until then is drained.
func (a *App) collect(ctx context.Context) error {
	if a.serverURL() != "" {
		if err := a.Store.Update(ctx, func(tx *store.Tx) error { return tx.NoteErasure(ctx) }); err != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond) // a server looks five times in that
	}
	if err := errors.Join(journal.Drain(ctx, a.Dir, a.Store), pattern.Rank(ctx, a.Store)); err != nil {
		return err
	}
	return a.Store.Update(ctx, func(tx *store.Tx) error { return erase.Collect(ctx, tx) })
}

// reclaim collects, and gives the space back.
func (a *App) reclaim(ctx context.Context) error {
	return errors.Join(a.collect(ctx), a.Store.Compact(ctx))
}

// CollectLitter erases the text that forgotten conversations have left, if there is any.
func (a *App) CollectLitter(ctx context.Context) error {
	if !a.hasLitter(ctx) {
		return nil
	}
	return a.reclaim(ctx)
}

func (a *App) hasLitter(ctx context.Context) bool {
	litter, _ := store.HasLitter(ctx, a.Store) // it stays set until it can be read
	return litter
}
