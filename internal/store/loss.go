package store

import (
	"context"
	"time"
)

// Loss counts what could not be captured for one reason.
type Loss struct {
	Reason string    `json:"reason"`
	Count  int64     `json:"count"`
	LastAt time.Time `json:"last_at"`
}

// AddLoss adds to the count for a reason.
func (tx *Tx) AddLoss(ctx context.Context, reason string, count int64) error {
	return tx.Run(ctx, `INSERT INTO losses (reason, count, last_at) VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET count = count + excluded.count, last_at = excluded.last_at`, reason, count, time.Now().UnixMilli())
}

// Losses lists the losses, latest first.
func Losses(ctx context.Context, q Querier) ([]Loss, error) {
	return All(ctx, q, func(l *Loss) []any { return []any{&l.Reason, &l.Count, Time(&l.LastAt)} },
		"SELECT reason, count, last_at FROM losses ORDER BY last_at DESC")
}
