package pattern

import (
	"context"
	"errors"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

// Editor makes an operator's edits to patterns, which are named by their ids or the start of those.
type Editor struct {
	Store *store.Store
	By    change.By
	// Edited hears whose patterns were edited, once they are ranked again.
	Edited func(ctx context.Context, agent string) error
}

// commit commits an edit of the patterns with some ids, and then updates what follows from them.
// It returns the first one's full id.
func (e Editor) commit(ctx context.Context, ids []string, edit func(*store.Tx, []trace.Pattern) error) (string, error) {
	patterns := make([]trace.Pattern, len(ids))
	err := e.Store.Update(ctx, func(tx *store.Tx) (err error) {
		for i, id := range ids {
			if patterns[i], err = store.Pattern(ctx, tx, id); err != nil {
				return err
			}
		}
		return edit(tx, patterns)
	})
	if err != nil {
		return "", err
	}
	rankErr := Rank(ctx, e.Store)
	err = e.Edited(ctx, patterns[0].Agent)
	return patterns[0].ID, errors.Join(rankErr, err)
}

// Merge gives the first pattern the signals and changes of the others, and returns its id.
func (e Editor) Merge(ctx context.Context, into string, others []string) (string, error) {
	return e.commit(ctx, append([]string{into}, others...), func(tx *store.Tx, p []trace.Pattern) error {
		return Merge(ctx, tx, p[0], p[1:], e.By)
	})
}

// Split takes signals out of a pattern, or parts all of its wordings if none is named.
// It returns the pattern's id and the new ones.
func (e Editor) Split(ctx context.Context, id string, signals []string) (ids []string, err error) {
	id, err = e.commit(ctx, []string{id}, func(tx *store.Tx, p []trace.Pattern) (err error) {
		ids, err = Split(ctx, tx, p[0], signals, e.By)
		return err
	})
	return append([]string{id}, ids...), err
}

// Mark mutes, resolves or reopens a pattern, and returns its id.
func (e Editor) Mark(ctx context.Context, id string, status trace.PatternStatus) (string, error) {
	return e.commit(ctx, []string{id}, func(tx *store.Tx, p []trace.Pattern) error {
		return Mark(ctx, tx, p[0], status, e.By)
	})
}
