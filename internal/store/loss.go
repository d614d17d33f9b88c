package store

import (
	"context"
	"strings"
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
		"SELECT reason, count, last_at FROM losses WHERE reason NOT LIKE ? ORDER BY last_at DESC", unchecked+"%")
}

const unchecked = "unchecked by "

// Unchecked is the reason under which a blocking check's failures to evaluate are counted, apart from other losses.
func Unchecked(changeID string) string { return unchecked + changeID }

// IsUnchecked reports whether a reason came from Unchecked.
func IsUnchecked(reason string) bool { return strings.HasPrefix(reason, unchecked) }

// CheckError counts the calls on which a blocking check could not be evaluated.
type CheckError struct {
	ChangeID string    `json:"change_id"`
	Agent    string    `json:"agent"`
	Count    int64     `json:"count"`
	LastAt   time.Time `json:"last_at"`
}

// CheckErrors lists them for the checks that are applied, latest first.
func CheckErrors(ctx context.Context, q Querier) ([]CheckError, error) {
	return All(ctx, q, func(e *CheckError) []any { return []any{&e.ChangeID, &e.Agent, &e.Count, Time(&e.LastAt)} },
		`SELECT id, agent, count, last_at FROM change JOIN losses ON losses.reason = ? || id
		WHERE kind = 'check' AND status = 'applied' ORDER BY last_at DESC`, unchecked)
}
