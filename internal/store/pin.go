package store

import (
	"context"
	"encoding/json"

	"whet/internal/trace"
)

func (w *writer) pin(p *trace.Pin) {
	arms := trace.ArmsJSON(p.Arms)
	var insertions, rewrite []byte
	if p.Rewrite.From != "" {
		rewrite, _ = json.Marshal(p.Rewrite) // strings always encode
	}
	if len(p.Insertions) > 0 {
		insertions, _ = json.Marshal(p.Insertions) // strings and numbers always encode
	}
	_, noted := w.texts[arms] // most pins of a batch have the same arms
	w.exec(`INSERT INTO pin (conversation_id, ord, agent, version, text, arms, inherited, used_at, insertions, seq,
		rewrite) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET used_at = max(used_at, excluded.used_at),
			insertions = iif(length(excluded.insertions) > length(insertions), excluded.insertions, insertions)`,
		p.ConversationID, p.Ord, p.Agent, p.Version, w.text(p.Text), w.text(arms), p.Inherited, p.UsedAt.UnixMilli(),
		string(insertions), w.seq, w.text(string(rewrite)))
	if arms != "" && !noted {
		w.exec(`INSERT OR IGNORE INTO delivery (change_id, at) SELECT key, ? FROM json_each(?) WHERE value = 'treated'
			AND NOT EXISTS (SELECT 1 FROM conversation WHERE id = ? AND source = ?)`,
			p.UsedAt.UnixMilli(), arms, p.ConversationID, trace.SourceEval)
	}
}

// Pin returns the conversation's pin with the given Ord, or its latest for 0. UsedAt counts its calls.
func Pin(ctx context.Context, q Querier, conversationID string, ord int64) (trace.Pin, error) {
	var arms, insertions, rewrite string
	pin, err := One(ctx, q, func(p *trace.Pin) []any {
		return []any{&p.ConversationID, &p.Ord, &p.Agent, &p.Version, &p.Inherited, &insertions, Time(&p.UsedAt),
			Text(&p.Text), Text(&arms), Text(&rewrite)}
	}, `SELECT conversation_id, ord, agent, version, inherited, insertions,
			max(used_at, ifnull((SELECT ended_at FROM conversation WHERE id = conversation_id), 0)),
			(SELECT data FROM blobs WHERE hash = text), (SELECT data FROM blobs WHERE hash = arms), (SELECT data FROM blobs WHERE hash = rewrite)
		FROM pin WHERE conversation_id = ?1 AND ?2 IN (0, ord) ORDER BY ord DESC LIMIT 1`, conversationID, ord)
	if err == nil && arms != "" {
		err = json.Unmarshal([]byte(arms), &pin.Arms)
	}
	if err == nil && insertions != "" {
		err = json.Unmarshal([]byte(insertions), &pin.Insertions)
	}
	if err == nil && rewrite != "" {
		err = json.Unmarshal([]byte(rewrite), &pin.Rewrite)
	}
	return pin, err
}

// ArmKey returns the workspace's key for drawing arms.
func ArmKey(ctx context.Context, q Querier) ([]byte, error) {
	return Value[[]byte](ctx, q, "SELECT value FROM settings WHERE name = 'arm_key'")
}

// SetArmKey takes on another store's key, so that both draw the same arms.
func (tx *Tx) SetArmKey(ctx context.Context, key []byte) error {
	return tx.Run(ctx, "UPDATE settings SET value = ? WHERE name = 'arm_key'", key)
}
