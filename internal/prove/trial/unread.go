package trial

import (
	"context"
	"slices"
	"time"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

// Unread is a conversation that a trial needs a model to read. It does not say its arm.
type Unread struct {
	ConversationID string
	// Source is the stage that found the trial's pattern, and so can find it again.
	Source string
}

// Tried notes that a model was asked to read a conversation as it stands.
// If that was of no use, it stays pending, and is not paid for again.
func (j Judge) Tried(ctx context.Context, u Unread) error {
	return j.Store.Update(ctx, func(tx *store.Tx) error {
		return tx.Run(ctx, `INSERT OR REPLACE INTO examined (stage, id, conversation_id, seq)
			SELECT 'trial', ?1, ?1, ifnull(max(seq), 0) FROM turn WHERE conversation_id = ?1`, u.ConversationID)
	})
}

// Unread returns up to limit conversations for each of an agent's trials that waits for a model. They come in order
// of assignment, whatever their arm and whatever else is known of them, so a budget is spent on both arms alike.
func (j Judge) Unread(ctx context.Context, agent string, now time.Time, limit int) (all []Unread, err error) {
	open, err := List(ctx, j.Store, Filter{Agent: agent, Open: true})
	for _, t := range open {
		// The guards need no model, so a verdict ends the reading.
		if t.Design.Reader != trace.ByModel || t.Design.ByOutcome || t.Tally.Pending == 0 || t.Finding.Verdict.final() {
			continue
		}
		ids, err := j.unreadOf(ctx, &t, now, limit)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			if u := (Unread{id, t.Design.Source}); !slices.Contains(all, u) {
				all = append(all, u)
			}
		}
	}
	return all, err
}

// untried is true of a conversation c that has a turn which is newer than the last try at reading it.
const untried = `(SELECT max(seq) FROM turn WHERE conversation_id = c.id)
	> ifnull((SELECT seq FROM examined e WHERE stage = 'trial' AND e.id = c.id), 0)`

func (j Judge) unreadOf(ctx context.Context, t *Trial, now time.Time, limit int) ([]string, error) {
	if t.Method == Randomised {
		return store.Column[string](ctx, j.Store, `SELECT c.id FROM trial_entry INDEXED BY trial_waiting
			CROSS JOIN conversation c ON c.id = conversation_id
			WHERE change_id = ? AND failed IS NULL AND NOT due AND `+untried+` ORDER BY assigned_at, c.id LIMIT ?`,
			t.ChangeID, limit)
	}
	c, err := change.Get(ctx, j.Store, t.ChangeID)
	if err != nil {
		return nil, err
	}
	s, err := j.sight(ctx, j.Store, t, now)
	if err != nil {
		return nil, err
	}
	_, unread, err := s.occurrences(ctx, c, s.sinceApproval(c))
	if err != nil {
		return nil, err
	}
	// One that is still coming in live would be paid for again at every turn.
	return store.Column[string](ctx, j.Store, `SELECT c.id FROM conversation c
		WHERE c.id IN (SELECT value FROM json_each(?)) AND (source NOT IN ('proxy', 'api', 'otel') OR started_at <= ?)
			AND `+untried+` ORDER BY started_at, c.id LIMIT ?`,
		store.List(unread), now.Add(-s.horizon).UnixMilli(), limit)
}
