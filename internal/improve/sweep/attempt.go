package sweep

import (
	"context"
	"errors"
	"maps"
	"slices"

	"whet/internal/shell"
	"whet/internal/store"
	"whet/internal/trace"
)

// Ending is how an attempt ended.
type Ending string

// The endings.
const (
	Fixed    Ending = "fixed"
	Partial  Ending = "partial"
	Stalled  Ending = "stalled"
	Rejected Ending = "rejected"
	Crashed  Ending = "crashed"
	TimedOut Ending = "timed out"
)

// Attempt is one worker on one file.
type Attempt struct {
	ID       string
	File     string
	Round    int
	Strategy Strategy
	Ending   Ending
	Reason   string
	Prompt   string
	Reply    string
	Run      shell.Exit
	Usage    trace.Usage
	CostUSD  *float64

	base           string // the commit that it started from
	earlier        []string
	findings, left []Finding
	content        []byte // the edit, if it obeys the rules
}

func (a *Attempt) end(ending Ending, reason string) {
	a.Ending, a.Reason, a.left = ending, reason, a.findings
}

func (a *Attempt) tokens() *int64 {
	if a.Usage.Input == nil || a.Usage.Output == nil {
		return nil
	}
	return new(*a.Usage.Input + *a.Usage.Output)
}

func (a *Attempt) save(ctx context.Context, tx *store.Tx, sweepID string) error {
	err := tx.Run(ctx, `INSERT INTO sweep_attempt (id, sweep_id, at, file, round, strategy, outcome, reason, findings,
		fixed, tokens, cost_usd) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		a.ID, sweepID, a.Run.Started.UnixMilli(), a.File, a.Round,
		string(a.Strategy), string(a.Ending), a.Reason, len(a.findings), len(a.findings)-len(a.left), a.tokens(),
		a.CostUSD)
	left := byRule(a.left)
	for rule, n := range byRule(a.findings) {
		err = errors.Join(err, tx.Run(ctx, `INSERT INTO sweep_rule (rule, attempt_id, findings, fixed)
			VALUES (?, ?, ?, ?)`, rule, a.ID, n, n-left[rule]))
	}
	return err
}

func storedAttempts(ctx context.Context, q store.Querier, sweepID string) (map[string][]Attempt, error) {
	all, err := store.All(ctx, q,
		func(a *Attempt) []any { return []any{&a.File, &a.Round, &a.Strategy, &a.Ending, &a.Reason} },
		"SELECT file, round, strategy, outcome, reason FROM sweep_attempt WHERE sweep_id = ? ORDER BY round", sweepID)
	byFile := map[string][]Attempt{}
	for _, a := range all {
		byFile[a.File] = append(byFile[a.File], a)
	}
	return byFile, err
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
