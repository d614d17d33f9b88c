package outcome

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// baseSample is how many of an agent's latest failed runs, and of its passed ones, say how common a fault is.
	baseSample = 200
	// telling is how many times as common in failed runs a fault must be, if no passed run vouches for it.
	telling = 1.5
)

// inactionRates says how many of an agent's latest failed or passed runs would show each fault of Inaction.
func inactionRates(ctx context.Context, q store.Querier, tools *toolbox, agent string, failed bool) (
	map[Fault]float64, error) {
	calls, err := store.All(ctx, q,
		func(t *trace.ToolCall) []any { return []any{&t.ConversationID, &t.Name, &t.IsError} },
		`SELECT DISTINCT r.id, ifnull(name, ''), ifnull(is_error, 0)
		FROM (SELECT id FROM conversation INDEXED BY conversation_rated WHERE agent = ?1 AND outcome IS NOT NULL
			AND (outcome < (SELECT failed_below FROM outcome_scale WHERE agent = ?1)) = ?2
			ORDER BY ended_at DESC LIMIT ?3) r
		CROSS JOIN turn t ON t.conversation_id = r.id LEFT JOIN tool_call ON turn_id = t.id AND NOT blocked`,
		agent, failed, baseSample)
	runs := map[string]*Run{}
	for _, call := range calls {
		if runs[call.ConversationID] == nil {
			runs[call.ConversationID] = &Run{}
		}
		if call.Name != "" {
			runs[call.ConversationID].add(Action{ToolCall: call}, tools.tool(agent, call.Name).Effect)
		}
	}
	rates := map[Fault]float64{}
	for _, r := range runs {
		signs := map[Fault]bool{GaveUp: len(r.Refused) > 0, PassedOn: r.count(handsOff) > 0, Idle: true}
		for fault, shows := range signs {
			if shows && r.changedNothing() {
				rates[fault]++
			}
		}
	}
	for fault := range rates {
		rates[fault] /= float64(len(runs))
	}
	return rates, err
}

// weigh finds the faults that explain nothing for an agent, since its passed runs show them too. When those change,
// it reopens the runs that were blamed for one, and the latest that now could be.
func (c Contraster) weigh(ctx context.Context, tools *toolbox, agent string) error {
	failed, err := inactionRates(ctx, c.Store, tools, agent, true)
	passed, passedErr := inactionRates(ctx, c.Store, tools, agent, false)
	known, knownErr := commonplace(ctx, c.Store, agent)
	common := slices.DeleteFunc([]Fault{GaveUp, PassedOn, Idle}, func(f Fault) bool {
		return failed[f] >= telling*passed[f]
	})
	if err := errors.Join(err, passedErr, knownErr); err != nil || slices.Equal(common, known) {
		return err
	}
	list, _ := json.Marshal(common) // strings always encode
	return c.Store.Update(ctx, func(tx *store.Tx) error {
		return errors.Join(tx.Run(ctx, "UPDATE run_basis SET commonplace = ? WHERE agent = ?", string(list), agent),
			tx.Run(ctx, `UPDATE run SET due = 1 WHERE agent = ? AND finding = ? AND NOT EXISTS (
				SELECT 1 FROM run_peer p WHERE p.conversation_id = run.conversation_id AND nearest)`, agent, Inferred),
			tx.Run(ctx, `UPDATE run SET due = 1 WHERE conversation_id IN (SELECT conversation_id FROM run
				WHERE agent = ? AND finding IN (?, ?) ORDER BY ended_at DESC LIMIT ?)`,
				agent, NoTask, NoPassedRun, baseSample))
	})
}

// commonplace returns what weigh last found.
func commonplace(ctx context.Context, q store.Querier, agent string) ([]Fault, error) {
	return store.Column[Fault](ctx, q, "SELECT value FROM run_basis, json_each(commonplace) WHERE agent = ?", agent)
}
