package trial

import (
	"context"
	"time"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

// watchWindow is how many of the latest occurrences show whether a pattern is back.
const watchWindow = 300

// watch marks a resolved pattern regressed once it is about as frequent as before its change.
// A change that works may still leave some failures, so one more signal is not enough.
func watch(ctx context.Context, st *store.Store, now time.Time) error {
	if sample, err := IsSample(ctx, st); err != nil || sample {
		return err
	}
	watched, err := List(ctx, st, `WHERE verdict = 'effective' AND NOT open AND EXISTS (SELECT 1 FROM change c JOIN pattern p ON p.id = pattern_id
		WHERE c.id = change_id AND c.status = 'applied' AND p.status = 'resolved' AND last_seen > max(trial.decided_at, trial.seq))`)
	for _, t := range watched {
		c, err := change.Get(ctx, st, t.ChangeID)
		if err != nil {
			return err
		}
		recent, err := t.Design.occurrences(ctx, st, c, t.DecidedAt, now.Add(time.Hour), true, watchWindow)
		if err != nil {
			return err
		}
		status := trace.PatternResolved
		if Compare(t.Design.Before, recent) == Ineffective {
			status = trace.PatternRegressed
		}
		err = st.Update(ctx, func(tx *store.Tx) error {
			if err := tx.Run(ctx, "UPDATE trial SET seq = (SELECT last_seen FROM pattern WHERE id = ?) WHERE change_id = ?", c.PatternID, c.ID); err != nil {
				return err
			}
			return tx.Run(ctx, "UPDATE pattern SET status = ? WHERE id = ? AND status = 'resolved'", string(status), c.PatternID)
		})
		if err != nil {
			return err
		}
	}
	return err
}
