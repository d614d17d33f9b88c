// Package trial gathers the evidence on each applied change that targets a pattern, and acts on it.
package trial

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
)

// Method is where a trial's evidence comes from.
type Method string

// The methods.
const (
	Randomised    Method = "randomised"
	Observational Method = "observational"
)

// Trial is the evidence on one change.
type Trial struct {
	ChangeID  string
	Agent     string
	Method    Method
	Open      bool // it still counts
	Holdback  float64
	Design    Design
	Tally     Tally
	Finding   Finding
	Summary   string
	DecidedAt time.Time

	firstVersion int64
	// seq is how far the trial has looked, so that it does not look again for nothing. While it is open, that is the detectors'
	// cursor if it is observational, and 1 once begun if it is randomised. After that it is when its pattern was last seen.
	seq int64
}

// Design is what is measured. It is fixed at approval, so that nothing seen later can bend it.
type Design struct {
	Matcher pattern.Matcher `json:"matcher"`
	// Tools, if set, must be called for the pattern to have a chance to show.
	Tools []string `json:"tools,omitempty"`
	// ByTurn means that the pattern's signals have turns, which an observational trial then counts.
	ByTurn bool `json:"by_turn"`
	// Before is the record up to the approval.
	Before Occurrences `json:"before"`
	// BaseRate is the share of recent conversations that showed the pattern.
	BaseRate float64 `json:"base_rate"`
	// A conversation fails a guard with an outcome below PoorOutcome, or with more than ManyTokens, if that is set.
	PoorOutcome float64 `json:"poor_outcome"`
	ManyTokens  int64   `json:"many_tokens,omitempty"`
}

// asJSON scans a JSON column.
type asJSON[T any] struct{ into *T }

func (j asJSON[T]) Scan(src any) error {
	text, _ := src.(string)
	return json.Unmarshal([]byte(text), j.into)
}

// List reads trials. rest is what follows FROM.
func List(ctx context.Context, q store.Querier, rest string, args ...any) ([]Trial, error) {
	return store.All(ctx, q, func(t *Trial) []any {
		return []any{&t.ChangeID, &t.Agent, &t.Method, &t.Open, &t.Holdback, asJSON[Design]{&t.Design}, asJSON[Tally]{&t.Tally},
			asJSON[Finding]{&t.Finding}, &t.Summary, store.Time(&t.DecidedAt), &t.firstVersion, &t.seq}
	}, "SELECT change_id, agent, method, open, holdback, design, tally, finding, summary, decided_at, first_version, seq FROM trial "+rest, args...)
}

// Of returns the trial of a change, or nil if it has none.
func Of(ctx context.Context, q store.Querier, changeID string) (*Trial, error) {
	found, err := List(ctx, q, "WHERE change_id = ?", changeID)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

func (t *Trial) save(ctx context.Context, tx *store.Tx, c trace.Change) error {
	t.describe(c)
	design, designErr := json.Marshal(t.Design)
	tally, tallyErr := json.Marshal(t.Tally)
	finding, findingErr := json.Marshal(t.Finding)
	if err := errors.Join(designErr, tallyErr, findingErr); err != nil {
		return err
	}
	return tx.Run(ctx, "INSERT OR REPLACE INTO trial VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", t.ChangeID, t.Agent, string(t.Method),
		string(t.Finding.Verdict), t.Open, t.Holdback, t.firstVersion, string(design), string(tally), string(finding),
		t.Summary, store.Millis(t.DecidedAt), t.seq)
}
