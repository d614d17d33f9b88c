// Package trial gathers the evidence on each applied change that has a target, and acts on it.
package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"whet/internal/prove/measure"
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
	progress     progress
}

// progress is how far a trial has looked, so that it does not look again for nothing.
type progress struct {
	// Started says that the summary was written after the change reached the agent.
	Started bool `json:"started,omitempty"`
	// Compared is the detectors' cursor when an observational trial last counted.
	Compared int64 `json:"compared,omitempty"`
	// Watched is the time of the pattern's last signal when a finished trial last looked, in milliseconds.
	Watched int64 `json:"watched,omitempty"`
	// Evaluated says that whet.yaml declared an evaluator for the target's kind at the last look.
	Evaluated bool `json:"evaluated,omitempty"`
	// Undetected says that the target's detector is switched off. It saw nothing that began before UndetectedUntil.
	Undetected      bool      `json:"undetected,omitempty"`
	UndetectedUntil time.Time `json:"undetected_until,omitzero"`
}

// Design is what is measured, and on what. It is fixed at approval.
type Design struct {
	measure.Design
	// Source is what raised most of the pattern's signals.
	Source string `json:"source,omitempty"`
	// Tools, if set, must be called for the pattern to have a chance to show.
	Tools []string `json:"tools,omitempty"`
	// ByTurn means that the pattern's signals have turns, which an observational trial then counts.
	ByTurn bool `json:"by_turn"`
	// Before is the record up to the approval.
	Before Occurrences `json:"before"`
	// BaseRate is the share of recent conversations that failed the target.
	BaseRate float64 `json:"base_rate"`
}

// asJSON scans a JSON column.
type asJSON[T any] struct{ into *T }

func (j asJSON[T]) Scan(src any) error {
	text, _ := src.(string)
	return json.Unmarshal([]byte(text), j.into)
}

// Filter picks trials. Empty fields pick all.
type Filter struct {
	Agent   string
	Open    bool
	Verdict Verdict
	Limit   int
}

// List reads trials: the open ones first, and then the latest.
func List(ctx context.Context, q store.Querier, f Filter) ([]Trial, error) {
	return store.All(ctx, q, fields, selectTrials+` WHERE ? IN ('', agent) AND open >= ? AND ? IN ('', verdict)
		ORDER BY open DESC, decided_at DESC, first_version DESC, change_id LIMIT ?`,
		f.Agent, f.Open, string(f.Verdict), cmp.Or(f.Limit, -1))
}

// Of returns the trial of a change, or nil if it has none.
func Of(ctx context.Context, q store.Querier, changeID string) (*Trial, error) {
	found, err := store.All(ctx, q, fields, selectTrials+" WHERE change_id = ?", changeID)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

const selectTrials = `SELECT change_id, agent, method, open, holdback, design, tally, finding, summary, decided_at,
	first_version, progress FROM trial`

func fields(t *Trial) []any {
	return []any{&t.ChangeID, &t.Agent, &t.Method, &t.Open, &t.Holdback, asJSON[Design]{&t.Design},
		asJSON[Tally]{&t.Tally}, asJSON[Finding]{&t.Finding}, &t.Summary, store.Time(&t.DecidedAt), &t.firstVersion,
		asJSON[progress]{&t.progress}}
}

func (t *Trial) save(ctx context.Context, tx *store.Tx, c trace.Change) error {
	t.progress.Started = !c.ReachedAt.IsZero()
	t.describe(c)
	design, designErr := json.Marshal(t.Design)
	tally, tallyErr := json.Marshal(t.Tally)
	finding, findingErr := json.Marshal(t.Finding)
	progress, progressErr := json.Marshal(t.progress)
	if err := errors.Join(designErr, tallyErr, findingErr, progressErr); err != nil {
		return err
	}
	return tx.Run(ctx, `INSERT OR REPLACE INTO trial (change_id, agent, method, verdict, open, holdback, first_version,
		design, tally, finding, summary, decided_at, progress) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		t.ChangeID, t.Agent, string(t.Method), string(t.Finding.Verdict), t.Open, t.Holdback, t.firstVersion,
		string(design), string(tally), string(finding), t.Summary, store.Millis(t.DecidedAt), string(progress))
}
