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
		text := seek(c.Text)
		for _, t := range all {
			if holds, err := text.in(ctx, q, t.blobs); err != nil {
				return nil, err
			} else if holds {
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

// lacks reports whether a conversation's record contradicts its pin: the agent was handed the change's text to put in
// its prompt, and logged a system prompt, and the text is neither there nor in the messages that open any turn.
// The proxy adds the text itself, and a log without a system prompt cannot say.
func (s sight) lacks(ctx context.Context, conversationID string) (bool, error) {
	systems, err := store.Column[trace.Hashes](ctx, s.q, `SELECT DISTINCT system
		FROM turn t CROSS JOIN call ON turn_id = t.id WHERE t.conversation_id = ?1 AND subagent = '' AND system NOT NULL
			AND NOT EXISTS (SELECT 1 FROM turn p CROSS JOIN call c ON c.turn_id = p.id
				WHERE p.conversation_id = ?1 AND c.source = ?2)`, conversationID, trace.SourceProxy)
	if err != nil || len(systems) == 0 {
		return false, err
	}
	if shown, err := s.text.in(ctx, s.q, systems...); shown || err != nil {
		return false, err
	}
	pinned, err := store.Column[trace.Hashes](ctx, s.q,
		"SELECT text FROM pin WHERE conversation_id = ? AND text NOT NULL", conversationID)
	if err != nil {
		return false, err
	}
	if handed, err := s.text.in(ctx, s.q, pinned...); !handed || err != nil { // a check or a nudge is in no prompt
		return false, err
	}
	openings, err := store.Column[trace.Hashes](ctx, s.q, `
		SELECT opening FROM turn WHERE conversation_id = ?1 AND opening NOT NULL
		UNION SELECT query FROM turn WHERE conversation_id = ?1 AND query NOT NULL`, conversationID)
	if err != nil {
		return false, err
	}
	shown, err := s.text.in(ctx, s.q, openings...)
	return !shown, err
}

// sought is a change's text, with the blobs that were searched for it.
type sought struct {
	text  string
	holds map[trace.Hash]bool
}

func seek(text string) sought { return sought{trace.OneLine(text), map[trace.Hash]bool{}} }

// in reports whether any of some blobs holds the text.
func (s sought) in(ctx context.Context, q store.Querier, blobs ...trace.Hashes) (bool, error) {
	for _, h := range slices.Concat(blobs...) {
		if _, known := s.holds[h]; !known {
			m, err := store.Message(ctx, q, h)
			if err != nil {
				return false, err
			}
			s.holds[h] = strings.Contains(trace.OneLine(m.Text()), s.text)
		}
		if s.holds[h] {
			return true, nil
		}
	}
	return false, nil
}
