package erase

import (
	"context"
	"errors"
	"slices"
	"time"

	"whet/internal/store"
)

// prunable selects the conversations that nothing still needs: no waiting or applied change, no suite and no open trial.
// An operator's rule cites no conversation, so its pattern's latest evidence stays. So do the runs that a change's
// contrast signals rest on, without which those would be taken back.
const prunable = ` FROM conversation WHERE ended_at < ?
	AND id NOT IN (SELECT conversation_id FROM change_source JOIN change c ON c.id = change_id WHERE status IN ('proposed', 'applied'))
	AND id NOT IN (SELECT s.conversation_id FROM change c CROSS JOIN signal s
		WHERE c.status IN ('proposed', 'applied') AND c.pattern_id <> '' AND NOT EXISTS (SELECT 1 FROM change_source WHERE change_id = c.id)
			AND s.id IN (SELECT id FROM signal WHERE pattern_id = c.pattern_id ORDER BY at DESC LIMIT 5))
	AND id NOT IN (SELECT peer_id FROM change c CROSS JOIN signal s ON s.pattern_id = c.pattern_id
		CROSS JOIN run_peer p ON p.conversation_id = s.conversation_id
		WHERE c.status IN ('proposed', 'applied') AND c.pattern_id <> '' AND s.source = 'contrast')
	AND id NOT IN (SELECT conversation_id FROM suite)
	AND id NOT IN (SELECT conversation_id FROM trial_entry JOIN trial USING (change_id) WHERE open AND failed IS NULL)
	AND seq <= ?`

// old lists the prunable conversations that ended before a time and have not changed since a point in the sequence,
// the oldest first.
func old(ctx context.Context, q store.Querier, before time.Time, upTo int64) ([]string, error) {
	return store.Column[string](ctx, q, "SELECT id"+prunable+" ORDER BY ended_at", before.UnixMilli(), upTo)
}

// pruneRows deletes conversations a few at a time, so that other writers get their turn.
func pruneRows(ctx context.Context, st *store.Store, ids []string) error {
	for some := range slices.Chunk(ids, 2000) {
		if err := st.Update(ctx, func(tx *store.Tx) error { return conversations(ctx, tx, some) }); err != nil {
			return err
		}
	}
	return nil
}

// pruneLooseRows deletes the events and signals from before a time that have no conversation, and returns how many
// those were.
func pruneLooseRows(ctx context.Context, tx *store.Tx, before time.Time) (int64, error) {
	events, err1 := tx.Exec(ctx, "DELETE FROM event WHERE conversation_id = '' AND at < ?", before.UnixMilli())
	signals, err2 := tx.Exec(ctx, "DELETE FROM signal WHERE conversation_id = '' AND at < ?", before.UnixMilli())
	return events + signals, errors.Join(err1, err2,
		tx.Run(ctx, "DELETE FROM passage WHERE conversation_id = '' AND is_event AND id NOT IN (SELECT id FROM event)"),
		tx.Run(ctx, "DELETE FROM pin WHERE used_at < ? AND conversation_id NOT IN (SELECT id FROM conversation)", before.UnixMilli()))
}
