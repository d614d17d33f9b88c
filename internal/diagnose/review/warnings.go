package review

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

// Warnings reports, pattern by pattern, the failures that cost tool calls in turns that still ended with an answer. It calls no model.
func Warnings(ctx context.Context, env consult.Env, agent string) (Report, error) {
	r := newReport(agent, KindWarnings)
	signals, err := store.Pick(ctx, env.Store, store.Signals, `SELECT id FROM signal
		WHERE agent = ? AND kind IN ('tool_error', 'stuck_loop') AND severity <> 'info'
		AND pattern_id NOT IN (SELECT id FROM pattern WHERE status = 'muted')
		AND (SELECT status = 'ok' AND NOT EXISTS (SELECT 1 FROM tool_call WHERE tool_call.turn_id = call.turn_id
			AND call_id = call.id)
			FROM call WHERE call.turn_id = signal.turn_id ORDER BY started_at DESC, ord DESC LIMIT 1)
			ORDER BY at DESC, id`, agent)
	if err != nil || len(signals) == 0 {
		return r, err
	}
	byPattern, turns := map[string][]trace.Signal{}, map[string]bool{}
	for _, s := range signals {
		byPattern[s.PatternID] = append(byPattern[s.PatternID], s)
		turns[s.TurnID] = true
	}
	r.Turns = len(turns)
	largestFirst := func(a, b []trace.Signal) int { return cmp.Or(len(b)-len(a), cmp.Compare(a[0].ID, b[0].ID)) }
	for _, group := range slices.SortedFunc(maps.Values(byPattern), largestFirst) {
		f, calls := findingOf(group[0]), make([]string, len(group))
		for i, s := range group {
			calls[i] = s.CallID
		}
		tokens, err := store.Value[*int64](ctx, env.Store,
			"SELECT sum(input_tokens + output_tokens) FROM call WHERE id IN (SELECT value FROM json_each(?))", store.List(calls))
		if err == nil {
			f.ChangeID, err = store.Value[string](ctx, env.Store, `SELECT ifnull(max(id), '') FROM change
				WHERE pattern_id = ? AND pattern_id <> '' AND status IN ('proposed', 'applied')`, group[0].PatternID)
		}
		if err != nil {
			return r, err
		}
		cost := "an unknown number of tokens"
		if tokens != nil {
			cost = trace.Count(*tokens, "token")
		}
		f.Issue = fmt.Sprintf("%s, costing %s, in pattern %s: %s", trace.Count(len(group), "failure"), cost, group[0].PatternID, f.Issue)
		if len(group) == 1 {
			f.Severity = trace.Info
		}
		r.Findings = append(r.Findings, f)
	}
	return r, r.save(ctx, env, nil)
}
