package trial

import (
	"context"
	"errors"
	"time"

	"whet/internal/change"
	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
)

// watchWindow is how many of the latest occurrences show whether a pattern is back.
const watchWindow = 300

// watch marks a resolved pattern regressed once it is about as frequent as before its change.
// A change that works may still leave some failures, so one more signal is not enough.
func (j Judge) watch(ctx context.Context, now time.Time) error {
	if sample, err := IsSample(ctx, j.Store); err != nil || sample {
		return err
	}
	type sign struct {
		changeID string
		lastSeen int64
	}
	signs, err := store.All(ctx, j.Store, func(s *sign) []any { return []any{&s.changeID, &s.lastSeen} }, `
		SELECT change_id, last_seen FROM trial t JOIN change c ON c.id = change_id JOIN pattern p ON p.id = pattern_id
		WHERE verdict = 'effective' AND NOT open AND c.status = 'applied' AND p.status = 'resolved'
			AND last_seen > max(t.decided_at, ifnull(progress ->> 'watched', 0))`)
	for i := 0; i < len(signs) && err == nil; i++ {
		err = j.watchOne(ctx, signs[i].changeID, signs[i].lastSeen, now)
	}
	return err
}

func (j Judge) watchOne(ctx context.Context, changeID string, lastSeen int64, now time.Time) error {
	t, err := Of(ctx, j.Store, changeID)
	c, changeErr := change.Get(ctx, j.Store, changeID)
	if err := errors.Join(err, changeErr); err != nil || t == nil {
		return err
	}
	s, err := j.sight(ctx, j.Store, t, now)
	if err != nil {
		return err
	}
	recent, _, err := s.occurrences(ctx, c,
		window{from: t.DecidedAt, to: now.Add(time.Hour), treated: true, limit: watchWindow})
	if err != nil {
		return err
	}
	return j.Store.Update(ctx, func(tx *store.Tx) error {
		err := tx.Run(ctx, "UPDATE trial SET progress = json_set(progress, '$.watched', ?) WHERE change_id = ?",
			lastSeen, c.ID)
		if err != nil || Compare(t.before(), recent) != Ineffective {
			return err
		}
		return pattern.Conclude(ctx, tx, c.PatternID, trace.PatternRegressed)
	})
}
