package change

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

// Mirror makes a version that a fleet's control node decided the agent's current one. That node is the authority,
// so nothing is validated or logged as a decision, and its number holds even if it was restored to an earlier one.
func Mirror(ctx context.Context, tx *store.Tx, v trace.Version) error {
	now := time.Now().UnixMilli()
	errs := []error{
		tx.Run(ctx, "DELETE FROM version WHERE agent = ? AND number >= ?", v.Agent, v.Number),
		tx.Run(ctx, "DELETE FROM version_entry WHERE agent = ? AND number >= ?", v.Agent, v.Number),
		tx.Run(ctx, `INSERT INTO version (agent, number, created_at, reason)
			VALUES (?, ?, ?, 'from the control node')`, v.Agent, v.Number, now),
	}
	ids := make([]string, len(v.Entries))
	for i, e := range v.Entries {
		ids[i] = e.ID
		var fold []byte
		if e.Fold.Base != "" || len(e.Fold.Rules) > 0 {
			fold, _ = json.Marshal(e.Fold) // strings always encode
		}
		// A change that is known already may have been edited between two versions.
		errs = append(errs, tx.Run(ctx, `INSERT INTO change (id, agent, kind, status, pattern_id, name, trigger, text,
				audience, replaces, fold, shared, author, rationale, created_at)
			VALUES (?1, ?2, ?3, 'applied', '', ?4, ?5, ?6, ?7, ?8, ?9, '', 'control', '', ?10)
			ON CONFLICT (id) DO UPDATE SET kind = ?3, status = 'applied', name = ?4, trigger = ?5, text = ?6,
				audience = ?7, replaces = ?8, fold = ?9`,
			e.ID, v.Agent, string(e.Kind), e.Name, encodeTrigger(e.Trigger), e.Text, string(e.Audience), e.Replaces,
			string(fold), now),
			tx.Run(ctx, `INSERT INTO version_entry (agent, number, position, change_id, holdback)
				VALUES (?, ?, ?, ?, ?)`, v.Agent, v.Number, i, e.ID, e.Holdback))
	}
	return errors.Join(append(errs, tx.Run(ctx, `UPDATE change SET status = 'reverted', decided_at = ?
		WHERE agent = ? AND status = 'applied' AND id NOT IN (SELECT value FROM json_each(?))`,
		now, v.Agent, store.List(ids)))...)
}
