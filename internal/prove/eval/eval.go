// Package eval tests a change before it goes live: the operator's own tasks, run in pairs with and without it.
package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
)

// Eval is the evidence on one change, or on several together, from the operator's tasks.
type Eval struct {
	ID    string
	Agent string
	// Subject says in words what the arms differ by.
	Subject    string
	FinishedAt time.Time // zero while it can be resumed
	Result
	// Pairings holds the tasks that count, in the order in which they were run.
	Pairings      []Pairing
	Fixed, Broken []Turnabout
	// Together counts the changes that it is evidence on.
	Together int
	// Outdated says that the change has been edited since.
	Outdated bool
}

// Get reads an eval with its runs.
func Get(ctx context.Context, q store.Querier, id string) (Eval, error) {
	var result string
	e, err := store.One(ctx, q, func(e *Eval) []any {
		return []any{&e.ID, &e.Agent, &e.Subject, store.Time(&e.FinishedAt), &result, &e.Together}
	}, `SELECT id, agent, subject, finished_at, result, (SELECT count(*) FROM eval_change WHERE eval_id = id)
		FROM eval WHERE id = ?`, id)
	if err != nil {
		return e, err
	}
	runs, err := loadRuns(ctx, q, id)
	if err := errors.Join(err, json.Unmarshal([]byte(result), &e.Result)); err != nil {
		return e, err
	}
	at := map[string]int{}
	for _, r := range runs {
		if _, known := at[r.Task]; !known {
			at[r.Task], e.Pairings = len(e.Pairings), append(e.Pairings, Pairing{})
		}
		e.Pairings[at[r.Task]].add(r.arm, r.Run)
	}
	// A task lacks runs where the eval stopped in it, or its conversations were erased.
	e.Pairings = slices.DeleteFunc(e.Pairings[:min(len(e.Pairings), e.Tasks)], func(p Pairing) bool {
		return len(p.Treated) == 0 || len(p.HeldBack) == 0
	})
	e.Fixed, e.Broken = Turnabouts(e.Pairings)
	return e, nil
}

// Of returns the latest eval of a change, or nil. One of its present text comes before any other.
func Of(ctx context.Context, q store.Querier, c trace.Change) (*Eval, error) {
	type link struct {
		id      string
		current bool
	}
	found, err := store.All(ctx, q, func(l *link) []any { return []any{&l.id, &l.current} }, `
		SELECT id, text = ? FROM eval_change JOIN eval ON id = eval_id WHERE change_id = ?
		ORDER BY 2 DESC, result ->> 'tasks' > 0 DESC, started_at DESC LIMIT 1`, trace.HashID(c.Text), c.ID)
	if len(found) == 0 {
		return nil, err
	}
	e, err := Get(ctx, q, found[0].id)
	e.Outdated = !found[0].current
	return &e, err
}

// Row returns an eval's row of the view, with the tasks that were fixed and broken as more columns.
func (e Eval) Row(ctx context.Context, q store.Querier) (store.Row, error) {
	row, err := store.RowByID(ctx, q, "evals", e.ID)
	row.Columns, row.Values = append(row.Columns, "fixed", "broken"), append(row.Values, e.Fixed, e.Broken)
	return row, err
}

// Standing is the summary as it goes with one change, with whatever limits its bearing on that.
func (e Eval) Standing() string {
	text := e.Summary
	if e.Together > 1 {
		text += " That is for " + trace.Count(e.Together, "change") + " together."
	}
	if e.FinishedAt.IsZero() {
		text += " It has not finished."
	}
	if e.Outdated {
		text = "Of an earlier text: " + text
	}
	return text
}

// Promising reports whether the change did better, proven or not, and crashed the agent no more often.
func (e Eval) Promising() bool {
	return e.Verdict == trial.Effective ||
		e.Verdict == trial.Undecided && e.Effect != nil && *e.Effect > 0 && e.Treated.Errors <= e.HeldBack.Errors
}

// FirstError says why a run ended in an error, or is "". One with the change comes first.
func (e Eval) FirstError() (reason string) {
	for _, p := range e.Pairings {
		for _, r := range p.Treated {
			if r.Error != "" {
				return "With the change, on " + trace.Clip(r.Task, 60) + ": " + r.Error
			}
		}
		for _, r := range p.HeldBack {
			if r.Error != "" && reason == "" {
				reason = "Without the change, on " + trace.Clip(r.Task, 60) + ": " + r.Error
			}
		}
	}
	return reason
}

func (p *Pairing) add(arm trace.Arm, r trace.Run) {
	if arm == trace.Treated {
		p.Treated = append(p.Treated, r)
	} else {
		p.HeldBack = append(p.HeldBack, r)
	}
}

// storedRun is a run at its place in an eval's order.
type storedRun struct {
	trace.Run
	ord int
	arm trace.Arm
}

func loadRuns(ctx context.Context, q store.Querier, id string) ([]storedRun, error) {
	return store.All(ctx, q, func(r *storedRun) []any {
		return []any{&r.ord, &r.arm, &r.Task, &r.ConversationID, &r.Outcome, &r.Error, &r.Tokens, &r.CostUSD, &r.Took}
	}, `SELECT ord, arm, task, conversation_id, outcome, error, tokens, cost_usd, took_ms * 1000000
		FROM eval_run WHERE eval_id = ? ORDER BY ord`, id)
}

func (r storedRun) save(ctx context.Context, tx *store.Tx, id string) error {
	return tx.Run(ctx, `INSERT OR REPLACE INTO eval_run
		(eval_id, ord, task, arm, conversation_id, outcome, error, tokens, cost_usd, took_ms)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		id, r.ord, r.Task, r.arm, r.ConversationID, r.Outcome, r.Error, r.Tokens, r.CostUSD, r.Took.Milliseconds())
}

// open returns the id of the unfinished eval that a plan resumes, or else of a new one.
func open(ctx context.Context, st *store.Store, p Plan) (id string, err error) {
	err = st.Update(ctx, func(tx *store.Tx) error {
		unfinished, err := store.Value[string](ctx, tx,
			"SELECT ifnull(max(id), '') FROM eval WHERE key = ? AND finished_at IS NULL", p.key())
		if id = cmp.Or(unfinished, trace.ShortID("e", trace.NewID())); err != nil || unfinished != "" {
			return err
		}
		err = tx.Run(ctx, "INSERT INTO eval (id, agent, key, subject, started_at, result) VALUES (?, ?, ?, ?, ?, '{}')",
			id, p.Treated.Agent, p.key(), p.Subject, time.Now().UnixMilli())
		for _, c := range p.Changes {
			err = errors.Join(err, tx.Run(ctx, "INSERT INTO eval_change (change_id, eval_id, text) VALUES (?, ?, ?)",
				c.ID, id, trace.HashID(c.Text)))
		}
		return errors.Join(err, saveResult(ctx, tx, id, Sum(nil), time.Time{}))
	})
	return id, err
}

func saveResult(ctx context.Context, tx *store.Tx, id string, r Result, finishedAt time.Time) error {
	data, err := json.Marshal(r)
	return errors.Join(err, tx.Run(ctx, "UPDATE eval SET result = ?, finished_at = ? WHERE id = ?",
		string(data), store.Millis(finishedAt), id))
}
