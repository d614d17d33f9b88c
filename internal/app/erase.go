package app

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"whet/internal/capture/journal"
	"whet/internal/config"
	"whet/internal/diagnose/pattern"
	"whet/internal/erase"
	"whet/internal/prove/trial"
	"whet/internal/store"
)

// collect deletes the text that nothing refers to. A proxy does not send again what it believes to be
// stored, so it is first made to doubt that, and what it recorded until then is drained.
func (a *App) collect(ctx context.Context, proxied bool) error {
	if proxied {
		if err := a.Store.Update(ctx, func(tx *store.Tx) error { return tx.NoteErasure(ctx) }); err != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
	if err := errors.Join(journal.Drain(ctx, a.Dir, a.Store), pattern.Rank(ctx, a.Store)); err != nil {
		return err
	}
	return a.Store.Update(ctx, func(tx *store.Tx) error { return erase.Collect(ctx, tx) })
}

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
	var loose int64
	for first := true; ; first = false {
		ids, err := a.prunable(ctx, limits, p.BytesAfter)
		if p.Conversations += len(ids); err != nil || dryRun {
			return p, err
		}
		if first && limits.OlderThan > 0 {
			err = a.Store.Update(ctx, func(tx *store.Tx) (err error) {
				loose, err = erase.PruneLoose(ctx, tx, time.Now().Add(-time.Duration(limits.OlderThan)))
				return err
			})
		}
		if err != nil || len(ids) == 0 && (!first || loose == 0) {
			return p, err
		}
		if err := errors.Join(erase.Prune(ctx, a.Store, ids), a.collect(ctx, a.serverURL() != ""), a.Store.Compact(ctx)); err != nil {
			return p, err
		}
		if p.BytesAfter, err = store.Size(ctx, a.Store); err != nil {
			return p, err
		}
	}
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
	share := min(1, 1.05-float64(limits.MaxSize)/float64(size))
	return all[:max(len(ids), int(math.Ceil(share*float64(len(all)))))], err
}

// pruneOnSchedule prunes once a day.
func (s *Server) pruneOnSchedule(ctx context.Context) error {
	const cursor = "pruned_at"
	limits := s.Config().Prune
	if limits == (config.Prune{}) {
		return nil
	}
	last, err := store.Cursor(ctx, s.Store, cursor)
	if err != nil || time.Since(time.UnixMilli(last)).Abs() < 24*time.Hour {
		return err
	}
	p, err := s.Prune(ctx, limits, false)
	if p.Conversations > 0 {
		s.Log.Info("pruned", "conversations", p.Conversations, "bytes", p.BytesBefore-p.BytesAfter)
	}
	return errors.Join(err, s.Store.Update(ctx, func(tx *store.Tx) error { return tx.SetCursor(ctx, cursor, time.Now().UnixMilli()) }))
}

// CollectLitter erases the text that came in with forgotten conversations, if any has.
func (a *App) CollectLitter(ctx context.Context) error {
	if litter, err := store.Cursor(ctx, a.Store, store.LitterCursor); err != nil || litter == 0 {
		return err
	}
	return errors.Join(a.collect(ctx, a.serverURL() != ""), a.Store.Compact(ctx))
}

// Forgotten is what Forget erased, and what it could not.
type Forgotten struct {
	erase.Forgotten
	OutOfReach []string `json:"out_of_reach"`
}

// Forget erases a user's conversations, or one conversation, from the workspace for good.
func (a *App) Forget(ctx context.Context, user, conversation string) (f Forgotten, err error) {
	if f, err = a.forgetRows(ctx, a.Redactor().Name(user), a.Redactor().Name(conversation)); err != nil {
		return f, err
	}
	// These are written again from what is left.
	errs := []error{os.RemoveAll(a.Dir.Path("run", "inspect")), a.syncFiles(ctx)}
	for _, name := range []string{"observations.md", "insights.md", "pending.json"} {
		paths, _ := filepath.Glob(a.Dir.Path("agents", "*", name)) // the pattern is valid
		for _, path := range paths {
			errs = append(errs, os.Remove(path))
		}
	}
	errs = append(errs, a.collect(ctx, a.serverURL() != ""), a.Store.Compact(ctx))
	backups, err := store.Column[string](ctx, a.Store, "SELECT 'the backup ' || target FROM aliases WHERE name LIKE 'backup:%'")
	f.OutOfReach = slices.Concat(backups, []string{"the logs that were imported, exports, `inspect --out` folders, and the git history of agents/",
		"what was sent to a model's provider", "in a fleet: Kafka's topics, the archive, and the other nodes' workspaces"})
	return f, errors.Join(append(errs, err)...)
}

func (a *App) forgetRows(ctx context.Context, user, conversation string) (f Forgotten, err error) {
	for _, lane := range []string{"cycle-slow", "cycle"} { // a stage at work could write the text again
		unlock, err := a.Dir.Lock(ctx, lane)
		if err != nil {
			return f, err
		}
		defer unlock()
	}
	// A running server's open segment of the journal still has the text after it is drained.
	if err := journal.Wipe(ctx, a.Dir, a.Store); err != nil {
		return f, err
	}
	err = a.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if f.Forgotten, err = erase.Forget(ctx, tx, user, conversation); err == nil && conversation != "" && len(f.Conversations) == 0 {
			err = fmt.Errorf("conversation %q %w; `whet search TEXT` finds its id", conversation, store.ErrNotFound)
		}
		if err == nil && len(f.Conversations) == 0 {
			err = refuseMisspelt(ctx, tx, user)
		}
		return errors.Join(err, trial.Close(ctx, tx))
	})
	f.Conversations = append([]string{}, f.Conversations...)
	return f, err
}

// refuseMisspelt keeps an erasure that missed its user by case or spacing from passing as done.
func refuseMisspelt(ctx context.Context, q store.Querier, user string) error {
	alike, err := store.Column[string](ctx, q, `SELECT user FROM turn WHERE user <> '' AND lower(user) = lower(trim(?1))
		UNION ALL SELECT user FROM conversation WHERE user <> '' AND lower(user) = lower(trim(?1)) LIMIT 1`, user)
	if err == nil && len(alike) > 0 {
		err = fmt.Errorf("user %q %w, so nothing was erased; there is a user %q", user, store.ErrNotFound, alike[0])
	}
	return err
}
