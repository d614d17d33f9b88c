package trial

import (
	"context"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

const (
	pinCursor = "trial"
	// batchSize is how many pins or conversations are committed together.
	batchSize = 2000
)

// enrol enters each new pin in the open trials whose arms it drew. A conversation enters a trial once.
func enrol(ctx context.Context, st *store.Store) error {
	for {
		from, err := store.Cursor(ctx, st, pinCursor)
		if err != nil {
			return err
		}
		to, err := store.Value[int64](ctx, st, "SELECT ifnull(max(seq), 0) FROM (SELECT seq FROM pin WHERE seq > ? ORDER BY seq LIMIT ?)", from, batchSize)
		if err != nil || to == 0 {
			return err
		}
		err = st.Update(ctx, func(tx *store.Tx) error {
			err := tx.Run(ctx, `INSERT OR IGNORE INTO trial_entry
				SELECT t.change_id, p.conversation_id, arm.value, p.ord,
					iif(EXISTS (SELECT 1 FROM pin e WHERE e.conversation_id = p.conversation_id AND e.ord < p.ord), p.ord, 0), NULL, NULL
				FROM pin p CROSS JOIN json_each((SELECT whet_text(data) FROM blobs WHERE hash = p.arms)) arm CROSS JOIN trial t
				WHERE p.seq > ? AND p.seq <= ? AND NOT p.inherited AND t.change_id = arm.key AND t.open AND p.version >= t.first_version
				ORDER BY p.ord`, from, to)
			if err != nil {
				return err
			}
			return tx.SetCursor(ctx, pinCursor, to)
		})
		if err != nil {
			return err
		}
	}
}

// entry is a conversation that waits to be counted.
type entry struct {
	conversationID string
	arm            trace.Arm
	assignedAt     time.Time
	since          time.Time // signals before it are from an earlier pin, and do not count
	report         string    // a worker's Observation, in a fleet
}

// due returns the conversations whose horizon has passed, in order of assignment. Counting
// failures as they arrive would credit a change that only delays them. One whose log has
// not been imported and read by the detectors yet keeps waiting.
func due(ctx context.Context, q store.Querier, changeID string, assignedBy time.Time) ([]entry, error) {
	scanned, err := store.Cursor(ctx, q, "detect")
	if err != nil {
		return nil, err
	}
	return store.All(ctx, q, func(e *entry) []any {
		return []any{&e.conversationID, &e.arm, store.Time(&e.assignedAt), store.Time(&e.since), &e.report}
	}, `
		SELECT conversation_id, arm, assigned_at, since, ifnull(report, '')
		FROM trial_entry e INDEXED BY trial_waiting, (SELECT ? AS position)
		WHERE change_id = ? AND failed IS NULL AND assigned_at <= ?
			AND (report IS NOT NULL OR EXISTS (SELECT 1 FROM turn WHERE conversation_id = e.conversation_id AND seq <= position)
				OR EXISTS (SELECT 1 FROM event WHERE conversation_id = e.conversation_id AND seq <= position))
		ORDER BY assigned_at, conversation_id LIMIT ?`, scanned, changeID, assignedBy.UnixMilli(), batchSize)
}

type usage struct {
	outcome       *float64
	calls, tokens int64
	triggered     bool
}

func (d Design) usageOf(ctx context.Context, q store.Querier, conversationID string) (usage, error) {
	return store.One(ctx, q, func(u *usage) []any { return []any{&u.outcome, &u.calls, &u.tokens, &u.triggered} }, `
		SELECT (SELECT outcome FROM conversation WHERE id = ?1), count(call.id), ifnull(sum(input_tokens), 0) + ifnull(sum(output_tokens), 0),
			?2 = '[]' OR EXISTS (SELECT 1 FROM turn t CROSS JOIN tool_call ON turn_id = t.id
				WHERE t.conversation_id = ?1 AND name IN (SELECT value FROM json_each(?2)))
		FROM turn CROSS JOIN call ON turn_id = turn.id WHERE turn.conversation_id = ?1`, conversationID, store.List(d.Tools))
}

// observe measures a conversation. The arm plays no part in it, and signals are raised on replies before filtering.
func (d Design) observe(ctx context.Context, q store.Querier, e entry) (Observation, error) {
	if e.report != "" {
		var o Observation
		err := asJSON[Observation]{&o}.Scan(e.report)
		return o, err
	}
	u, err := d.usageOf(ctx, q, e.conversationID)
	if err != nil {
		return Observation{}, err
	}
	o := Observation{Treated: e.arm == trace.Treated, Triggered: u.triggered}
	o.Failed[Outcome] = u.outcome != nil && *u.outcome < d.PoorOutcome
	o.Failed[Tokens] = d.ManyTokens > 0 && u.tokens > d.ManyTokens
	signals, err := store.Signals(ctx, q, store.SignalFilter{ConversationID: e.conversationID, Since: e.since})
	for _, s := range signals {
		if d.Matcher.Matches(s) {
			o.Failed[Target], o.Triggered = true, true
		} else if s.Severity != trace.Info {
			o.Failed[Others] = true
		}
	}
	return o, err
}
