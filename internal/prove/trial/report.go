package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"whet/internal/prove/measure"
	"whet/internal/store"
	"whet/internal/trace"
)

// In a fleet, workers see the conversations and a control node decides. These are what passes between them.

// Order tells workers what to count for a randomised trial.
type Order struct {
	ChangeID     string `json:"change_id"`
	FirstVersion int64  `json:"first_version"`
	Design       Design `json:"design"`
}

// Report is all that a worker knows of one conversation. It names it, so that a report that comes twice counts once.
// Another follows when a measure is no longer pending.
type Report struct {
	ChangeID       string    `json:"change_id"`
	ConversationID string    `json:"conversation_id"`
	AssignedAt     time.Time `json:"assigned_at"`
	Seen
}

// Seen is an Observation as it travels, with a flag for each measure.
type Seen struct {
	Treated   bool                   `json:"treated"`
	Triggered bool                   `json:"triggered"`
	Lacking   bool                   `json:"lacking,omitempty"`
	Failed    [len(measure.All)]bool `json:"failed"`
	Pending   [len(measure.All)]bool `json:"pending"`
}

func seen(o Observation) Seen {
	s := Seen{Treated: o.Treated, Triggered: o.Triggered, Lacking: o.Lacking}
	for m, result := range o.Results {
		s.Failed[m], s.Pending[m] = result == measure.Fail, result == measure.Pending
	}
	return s
}

// withReport lays a worker's report over what a control node sees itself. That is only a sample of the traffic, but
// it may have what the worker lacks: an outcome, or a signal or a reading from a model or an evaluator.
func (s sight) withReport(o Observation, report string) (Observation, error) {
	var r Seen
	err := json.Unmarshal([]byte(report), &r)
	failsHere := s.Design.Selective() && o.Results[target] == measure.Fail
	for m := range o.Results {
		switch {
		case r.Pending[m] || m == target && failsHere:
		case r.Failed[m]:
			o.Results[m] = measure.Fail
		default:
			o.Results[m] = measure.Pass
		}
	}
	o.Triggered, o.Lacking = r.Triggered || o.Results[target] == measure.Fail, r.Lacking
	return o, err
}

// Orders lists an agent's open randomised trials, the oldest first.
func Orders(ctx context.Context, q store.Querier, agent string) (orders []Order, err error) {
	open, err := List(ctx, q, Filter{Agent: agent, Open: true})
	for _, t := range slices.Backward(open) {
		if t.Holdback > 0 {
			orders = append(orders, Order{t.ChangeID, t.firstVersion, t.Design})
		}
	}
	return orders, err
}

// Install makes orders an agent's only trials in a worker's store.
func Install(ctx context.Context, tx *store.Tx, agent string, orders []Order) error {
	known, err := Orders(ctx, tx, agent)
	for _, o := range orders {
		if slices.ContainsFunc(known, func(k Order) bool { return k.ChangeID == o.ChangeID }) {
			continue
		}
		t := Trial{ChangeID: o.ChangeID, Agent: agent, Method: Randomised, Open: true, Holdback: 1, Design: o.Design,
			firstVersion: o.FirstVersion}
		// Pins may have come before their order.
		err = errors.Join(err, t.save(ctx, tx, trace.Change{}), tx.DeleteCursor(ctx, pinCursor))
	}
	for _, k := range known {
		if !slices.ContainsFunc(orders, func(o Order) bool { return o.ChangeID == k.ChangeID }) {
			err = errors.Join(err, tx.Run(ctx, "DELETE FROM trial WHERE change_id = ?", k.ChangeID),
				tx.Run(ctx, "DELETE FROM trial_entry WHERE change_id = ?", k.ChangeID))
		}
	}
	return err
}

// Gather is Run for a worker: it hands send a report of each conversation that has news, and decides nothing.
func (j Judge) Gather(ctx context.Context, now time.Time, send func(agent string, reports []Report) error) error {
	open, err := j.catchUp(ctx)
	for i := 0; i < len(open) && err == nil; i++ {
		err = j.gather(ctx, &open[i], now, send)
	}
	return err
}

func (j Judge) gather(ctx context.Context, t *Trial, now time.Time, send func(string, []Report) error) error {
	t.Design.Reader = cmp.Or(t.Design.Reader, trace.ByDetectors) // an older control node names none
	if j.notice(t, now) {
		err := j.Store.Update(ctx, func(tx *store.Tx) error {
			return errors.Join(t.save(ctx, tx, trace.Change{}), t.recall(ctx, tx))
		})
		if err != nil {
			return err
		}
	}
	s, err := j.sight(ctx, j.Store, t, now)
	if err != nil {
		return err
	}
	entries, err := s.due(ctx)
	if err != nil || len(entries) == 0 {
		return err
	}
	var reports []Report
	taken := make([]measure.Results, len(entries))
	for i, e := range entries {
		o, err := s.observe(ctx, e)
		if err != nil {
			return err
		}
		if taken[i] = entries[i].take(o.Results); taken[i] != (measure.Results{}) {
			reports = append(reports, Report{t.ChangeID, e.conversationID, e.assignedAt, seen(o)})
		}
	}
	if len(reports) > 0 {
		if err := send(t.Agent, reports); err != nil {
			return err
		}
	}
	return j.Store.Update(ctx, func(tx *store.Tx) (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			err = entries[i].save(ctx, tx, t.ChangeID, taken[i])
		}
		return err
	})
}

// Accept enters workers' reports in a control node's open trials.
func Accept(ctx context.Context, tx *store.Tx, reports []Report) (err error) {
	for _, r := range reports {
		arm := trace.HeldBack
		if r.Treated {
			arm = trace.Treated
			err = errors.Join(err, tx.MarkReached(ctx, []string{r.ChangeID}, r.AssignedAt))
		}
		data, _ := json.Marshal(r.Seen) // flags always encode
		err = errors.Join(err, tx.Run(ctx, `
			INSERT INTO trial_entry (change_id, conversation_id, arm, assigned_at, since, report)
			SELECT change_id, ?, ?, ?, 0, ? FROM trial WHERE change_id = ? AND open
			ON CONFLICT DO UPDATE SET report = excluded.report, due = 1 WHERE counted <> ?`,
			r.ConversationID, string(arm), r.AssignedAt.UnixMilli(), string(data), r.ChangeID, allCounted))
	}
	return err
}

const sampleFlag store.Flag = "sample"

// MarkSample notes that a store has every failure but only some of the healthy traffic.
// Rates before and after mean nothing there.
func MarkSample(ctx context.Context, tx *store.Tx) error { return tx.SetFlag(ctx, sampleFlag) }

// IsSample reports whether MarkSample was called.
func IsSample(ctx context.Context, q store.Querier) (bool, error) {
	return store.IsSet(ctx, q, sampleFlag)
}
