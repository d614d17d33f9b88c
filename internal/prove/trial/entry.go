package trial

import (
	"context"
	"errors"
	"time"

	"whet/internal/prove/measure"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	pinCursor  = "trial"
	newsCursor = "trial_news"
	// batchSize is how many pins or conversations are committed together.
	batchSize = 2000
	// allCounted is entry.counted when no measure is pending.
	allCounted = 1<<len(measure.All) - 1
)

// enrol enters each new pin in the open trials whose arms it drew. A conversation enters a trial once.
func enrol(ctx context.Context, st *store.Store) error {
	return st.Follow(ctx, pinCursor, "pin", batchSize, func(from, to int64) (func(*store.Tx) error, error) {
		return func(tx *store.Tx) error {
			return tx.Run(ctx, `INSERT OR IGNORE INTO trial_entry (change_id, conversation_id, arm, assigned_at, since)
				SELECT t.change_id, p.conversation_id, arm.value, p.ord,
					iif(EXISTS (SELECT 1 FROM pin e WHERE e.conversation_id = p.conversation_id AND e.ord < p.ord),
						p.ord, 0)
				FROM pin p CROSS JOIN json_each((SELECT whet_text(data) FROM blobs WHERE hash = p.arms)) arm
					CROSS JOIN trial t
				WHERE p.seq > ? AND p.seq <= ? AND NOT p.inherited AND t.change_id = arm.key AND t.open
					AND p.version >= t.first_version
					AND NOT EXISTS (SELECT 1 FROM conversation WHERE id = p.conversation_id AND source = 'eval')
				ORDER BY p.ord`, from, to)
		}, nil
	})
}

// takeNews follows the detectors through the conversations that have changed. One that a measure has left pending
// falls due again, since a reading, a signal or an outcome may have come. One that has no pin may show a change's text.
func (j Judge) takeNews(ctx context.Context, unpinned []trace.Change) error {
	from, err := store.Cursor(ctx, j.Store, newsCursor)
	end, _, endErr := j.Detectors.Scanned(ctx, j.Store)
	for err = errors.Join(err, endErr); err == nil && from < end; {
		var to int64
		if to, err = store.Value[int64](ctx, j.Store, `SELECT iif(count(*) < ?3, ?2, max(seq))
			FROM (SELECT seq FROM conversation WHERE seq > ?1 AND seq <= ?2 ORDER BY seq LIMIT ?3)`,
			from, end, batchSize); err != nil {
			return err
		}
		var exposures []exposure
		if exposures, err = findExposures(ctx, j.Store, unpinned, store.Span{After: from, Through: to}); err != nil {
			return err
		}
		err = j.Store.Update(ctx, func(tx *store.Tx) error {
			return errors.Join(saveExposures(ctx, tx, exposures), tx.SetCursor(ctx, newsCursor, to),
				tx.Run(ctx, `UPDATE trial_entry SET due = 1 WHERE NOT due AND counted <> ?
					AND change_id IN (SELECT change_id FROM trial WHERE open)
					AND conversation_id IN (SELECT id FROM conversation WHERE seq > ? AND seq <= ?)`,
					allCounted, from, to))
		})
		from = to
	}
	return err
}

// entry is a conversation in a trial.
type entry struct {
	conversationID string
	arm            trace.Arm
	assignedAt     time.Time
	since          time.Time // signals before it are from an earlier pin, and do not count
	counted        int       // a bit for each measure that has counted it
	report         string    // what a fleet's worker saw, as JSON
}

// due returns the conversations to look at whose horizon has passed, in order of assignment.
// Counting failures as they arrive would credit a change that only delays them.
func (s sight) due(ctx context.Context) ([]entry, error) {
	return store.All(ctx, s.q, func(e *entry) []any {
		return []any{&e.conversationID, &e.arm, store.Time(&e.assignedAt), store.Time(&e.since), &e.counted, &e.report}
	}, `SELECT conversation_id, arm, assigned_at, nullif(since, 0), counted, ifnull(report, '')
		FROM trial_entry INDEXED BY trial_due WHERE change_id = ? AND due AND assigned_at <= ?
		ORDER BY assigned_at, conversation_id LIMIT ?`, s.ChangeID, s.now.Add(-s.horizon).UnixMilli(), batchSize)
}

// take returns the results that are new, and notes them as counted. A measure counts a conversation once.
func (e *entry) take(results measure.Results) (fresh measure.Results) {
	for m, result := range results {
		if result != measure.Pending && e.counted&(1<<m) == 0 {
			fresh[m] = result
			e.counted |= 1 << m
		}
	}
	return fresh
}

// save records a look that took fresh. A report that came meanwhile keeps the entry due.
func (e entry) save(ctx context.Context, tx *store.Tx, changeID string, fresh measure.Results) error {
	var failed *bool
	if fresh[target] != measure.Pending {
		failed = new(fresh[target] == measure.Fail)
	}
	return tx.Run(ctx, `UPDATE trial_entry SET counted = ?, failed = ifnull(failed, ?), due = ifnull(report, '') <> ?
		WHERE change_id = ? AND conversation_id = ?`, e.counted, failed, e.report, changeID, e.conversationID)
}

// countPending counts the conversations that have been looked at, and that the target could not judge.
func countPending(ctx context.Context, q store.Querier, changeID string) (int, error) {
	return store.Value[int](ctx, q,
		"SELECT count(*) FROM trial_entry INDEXED BY trial_waiting WHERE change_id = ? AND failed IS NULL AND NOT due",
		changeID)
}
