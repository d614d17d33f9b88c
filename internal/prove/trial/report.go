package trial

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"whet/internal/change"
	"whet/internal/config"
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

// Report is one counted conversation. It names it, so that a report that comes twice counts once.
type Report struct {
	ChangeID       string    `json:"change_id"`
	ConversationID string    `json:"conversation_id"`
	AssignedAt     time.Time `json:"assigned_at"`
	Observation
}

// Orders lists an agent's open randomised trials.
func Orders(ctx context.Context, q store.Querier, agent string) (orders []Order, err error) {
	open, err := List(ctx, q, "WHERE open AND holdback > 0 AND agent = ?", agent)
	for _, t := range open {
		orders = append(orders, Order{t.ChangeID, t.firstVersion, t.Design})
	}
	return orders, err
}

// Install makes orders an agent's only trials in a worker's store.
func Install(ctx context.Context, tx *store.Tx, agent string, orders []Order) error {
	known, err := Orders(ctx, tx, agent)
	err = errors.Join(err, tx.Run(ctx, "DELETE FROM trial WHERE agent = ?", agent))
	for _, o := range orders {
		t := Trial{ChangeID: o.ChangeID, Agent: agent, Method: Randomised, Open: true, Holdback: 1, Design: o.Design, firstVersion: o.FirstVersion}
		err = errors.Join(err, t.save(ctx, tx, trace.Change{}))
	}
	if len(orders) > 0 && (len(known) == 0 || known[len(known)-1].ChangeID != orders[len(orders)-1].ChangeID) {
		err = errors.Join(err, tx.DeleteCursor(ctx, pinCursor)) // pins may have come before their order
	}
	return errors.Join(err, tx.Run(ctx, "DELETE FROM trial_entry WHERE change_id NOT IN (SELECT change_id FROM trial)"))
}

// Gather hands send a report of each conversation that is due, and then marks them as counted.
func Gather(ctx context.Context, st *store.Store, cfg *config.Config, now time.Time, send func(agent string, reports []Report) error) error {
	open, err := List(ctx, st, "WHERE open")
	if err := errors.Join(err, enrol(ctx, st)); err != nil {
		return err
	}
	for _, t := range open {
		if err := t.gather(ctx, st, now.Add(-time.Duration(cfg.Agent(t.Agent).TrialHorizon)), send); err != nil {
			return err
		}
	}
	return nil
}

func (t *Trial) gather(ctx context.Context, st *store.Store, assignedBy time.Time, send func(agent string, reports []Report) error) error {
	entries, err := due(ctx, st, t.ChangeID, assignedBy)
	if err != nil || len(entries) == 0 {
		return err
	}
	reports, ids := make([]Report, len(entries)), make([]string, len(entries))
	for i, e := range entries {
		o, err := t.Design.observe(ctx, st, e)
		if err != nil {
			return err
		}
		reports[i] = Report{ChangeID: t.ChangeID, ConversationID: e.conversationID, AssignedAt: e.assignedAt, Observation: o}
		ids[i] = e.conversationID
	}
	if err := send(t.Agent, reports); err != nil {
		return err
	}
	return st.Update(ctx, func(tx *store.Tx) error {
		return tx.Run(ctx, "UPDATE trial_entry SET failed = 0 WHERE change_id = ? AND conversation_id IN (SELECT value FROM json_each(?))",
			t.ChangeID, store.List(ids))
	})
}

// Accept enters workers' reports in a control node's open trials.
func Accept(ctx context.Context, tx *store.Tx, reports []Report) (err error) {
	reached := map[string]bool{}
	for _, r := range reports {
		arm := trace.HeldBack
		if r.Treated {
			arm = trace.Treated
			if !reached[r.ChangeID] {
				reached[r.ChangeID] = true
				err = errors.Join(err, change.MarkReached(ctx, tx, []string{r.ChangeID}))
			}
		}
		data, _ := json.Marshal(r.Observation) // flags always encode
		err = errors.Join(err, tx.Run(ctx, "INSERT OR IGNORE INTO trial_entry SELECT change_id, ?, ?, ?, 0, NULL, ? FROM trial WHERE change_id = ? AND open",
			r.ConversationID, string(arm), r.AssignedAt.UnixMilli(), string(data), r.ChangeID))
	}
	return err
}

const sampleFlag store.Flag = "sample"

// MarkSample notes that a store has every failure but only some of the healthy traffic. Rates before and after mean nothing there.
func MarkSample(ctx context.Context, tx *store.Tx) error { return tx.SetFlag(ctx, sampleFlag) }

// IsSample reports whether MarkSample was called.
func IsSample(ctx context.Context, q store.Querier) (bool, error) {
	return store.IsSet(ctx, q, sampleFlag)
}
