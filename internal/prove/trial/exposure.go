package trial

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

// exposure is proof that a conversation without a pin had a change: its log holds the text.
type exposure struct {
	changeID, conversationID string
	since                    time.Time
}

// findExposures looks for the changes' text in what the model was told in a span's unpinned conversations:
// their system prompts, and the opening of their first turn, where tools put AGENTS.md and the like.
func findExposures(ctx context.Context, q store.Querier, changes []trace.Change, span store.Span) (
	found []exposure, err error) {
	type told struct {
		conversationID string
		at             time.Time
		blobs          trace.Hashes
	}
	for _, c := range changes {
		all, err := store.All(ctx, q, func(t *told) []any { return []any{&t.conversationID, store.Time(&t.at), &t.blobs} }, `
			WITH fresh AS (SELECT id FROM conversation c WHERE seq > ? AND seq <= ? AND +agent = ? AND +ended_at >= ?
				AND NOT EXISTS (SELECT 1 FROM pin WHERE conversation_id = c.id)
				AND NOT EXISTS (SELECT 1 FROM exposure WHERE conversation_id = c.id AND change_id = ?))
			SELECT c.id, min(t.started_at), t.opening FROM fresh c CROSS JOIN turn t ON t.conversation_id = c.id GROUP BY 1
			UNION ALL SELECT c.id, min(t.started_at), system
			FROM fresh c CROSS JOIN turn t ON t.conversation_id = c.id CROSS JOIN call ON turn_id = t.id
			WHERE system IS NOT NULL GROUP BY 1, 3 ORDER BY 2`,
			span.After, span.Through, c.Agent, c.DecidedAt.Add(-clockSlack).UnixMilli(), c.ID)
		if err != nil {
			return nil, err
		}
		text, holds := trace.OneLine(c.Text), map[trace.Hash]bool{}
		for _, t := range all {
			for _, h := range t.blobs {
				if _, known := holds[h]; !known {
					m, err := store.Message(ctx, q, h)
					if err != nil {
						return nil, err
					}
					holds[h] = strings.Contains(trace.OneLine(m.Text()), text)
				}
			}
			if slices.ContainsFunc(t.blobs, func(h trace.Hash) bool { return holds[h] }) {
				found = append(found, exposure{c.ID, t.conversationID, t.at})
			}
		}
	}
	return found, nil
}

func saveExposures(ctx context.Context, tx *store.Tx, exposures []exposure) (err error) {
	for _, e := range exposures {
		err = errors.Join(err, tx.MarkReached(ctx, []string{e.changeID}, e.since),
			tx.Run(ctx, "INSERT OR IGNORE INTO exposure (conversation_id, change_id, since) VALUES (?, ?, ?)",
				e.conversationID, e.changeID, e.since.UnixMilli()))
	}
	return err
}
