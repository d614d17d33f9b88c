package erase

import (
	"context"
	"errors"

	"whet/internal/capture/journal"
	"whet/internal/change"
	"whet/internal/pattern"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/workspace"
)

// Eraser deletes from one workspace, which a server may be using.
type Eraser struct {
	Dir      workspace.Dir
	Store    *store.Store
	Redactor *redact.Redactor
	// Decider takes back the changes that were derived from what is forgotten.
	Decider change.Decider
	// SyncFiles rewrites the plain files that show changes.
	SyncFiles func(context.Context) error
}

// collect deletes the text that nothing refers to. A proxy does not send again what it believes to be
// stored, so it is first made to doubt that, and what it recorded until then is drained.
func (e Eraser) collect(ctx context.Context) error {
	if err := journal.Revoke(ctx, e.Dir, e.Store); err != nil {
		return err
	}
	if err := errors.Join(journal.Drain(ctx, e.Dir, e.Store), pattern.Rank(ctx, e.Store)); err != nil {
		return err
	}
	return e.Store.Update(ctx, func(tx *store.Tx) error { return collectBlobs(ctx, tx) })
}

// reclaim collects, and gives the space back.
func (e Eraser) reclaim(ctx context.Context) error {
	return errors.Join(e.collect(ctx), e.Store.Compact(ctx))
}

// CollectLitter erases the text that forgotten conversations have left, if there is any.
func (e Eraser) CollectLitter(ctx context.Context) error {
	if !e.hasLitter(ctx) {
		return nil
	}
	return e.reclaim(ctx)
}

func (e Eraser) hasLitter(ctx context.Context) bool {
	litter, _ := store.HasLitter(ctx, e.Store) // it stays set until it can be read
	return litter
}
