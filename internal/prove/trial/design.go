package trial

import (
	"context"
	"slices"

	"whet/internal/detect/check"
	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// usualSample is how many of the latest conversations say what is usual for an agent.
	usualSample = 200
	// evidenceSample is how many signals say what a pattern is like.
	evidenceSample = 50
)

// design fixes what a change's trial measures. patterns holds its pattern, if it has one.
func (k Keeper) design(ctx context.Context, q store.Querier, c trace.Change, patterns []trace.Pattern,
	onOutcome bool) (d Design, err error) {
	settings := k.Config.Agent(c.Agent)
	d.Reader, d.ByOutcome = trace.ByDetectors, onOutcome
	if own, err := check.Parse(c.Text); c.Kind == trace.ChangeCheck && err == nil {
		d.Check = own.Cause()
	}
	for _, p := range patterns {
		if d.Matcher, err = pattern.Freeze(ctx, q, p.ID); err != nil {
			return d, err
		}
		evidence, err := store.Evidence(ctx, q, p.ID, evidenceSample)
		if err != nil {
			return d, err
		}
		d.setReader(evidence)
		// Only a failed conversation that has peers can get a contrast signal, so the lack of one proves nothing.
		d.ByOutcome = d.ByOutcome || d.Source == trace.SourceContrast
		if err := d.setTrigger(ctx, q, evidence); err != nil {
			return d, err
		}
	}
	if err := d.setGuards(ctx, q, c); err != nil {
		return d, err
	}
	if settings.FailedBelow != nil {
		d.PoorOutcome = float64(*settings.FailedBelow)
	} else if d.Source == trace.SourceContrast {
		d.PoorOutcome, err = store.FailedBelow(ctx, q, c.Agent)
	}
	return d, err
}

// setReader takes what raised most of a pattern's signals to be what can see it.
func (d *Design) setReader(evidence []trace.Signal) {
	d.Reader = trace.ByDetectors
	raised, most := map[trace.Reader]int{}, 0
	for _, s := range evidence {
		raised[s.Reader()]++
		if n := raised[s.Reader()]; n > most {
			d.Reader, d.Source, most = s.Reader(), s.Source, n
		}
	}
}

// setTrigger says where the pattern has a chance to show. An outcome is a whole conversation's, whatever it called.
func (d *Design) setTrigger(ctx context.Context, q store.Querier, evidence []trace.Signal) (err error) {
	if d.ByOutcome {
		return nil
	}
	d.ByTurn = !slices.ContainsFunc(evidence, func(s trace.Signal) bool { return s.TurnID == "" })
	var toolCalls []string
	for _, s := range evidence {
		if s.ToolCallID == "" {
			return nil
		}
		toolCalls = append(toolCalls, s.ToolCallID)
	}
	d.Tools, err = store.Column[string](ctx, q,
		"SELECT DISTINCT name FROM tool_call WHERE id IN (SELECT value FROM json_each(?))", store.List(toolCalls))
	return err
}

// setGuards says from the agent's latest conversations what a poor outcome is, and what too many tokens are.
func (d *Design) setGuards(ctx context.Context, q store.Querier, c trace.Change) error {
	ids, err := store.Column[string](ctx, q,
		"SELECT id FROM conversation WHERE agent = ? AND source <> 'eval' ORDER BY ended_at DESC LIMIT ?",
		c.Agent, usualSample)
	if err != nil {
		return err
	}
	var (
		tokens   []int64
		outcomes []float64
		sum      float64
	)
	for _, id := range ids {
		u, err := d.usageOf(ctx, q, id)
		if err != nil {
			return err
		}
		if u.tokens > 0 { // the change's own text is in every call, and is no harm
			tokens = append(tokens, u.tokens+u.calls*int64(len(c.Text))/3)
		}
		if u.outcome != nil {
			outcomes = append(outcomes, *u.outcome)
			sum += *u.outcome
		}
	}
	if len(tokens) > 0 {
		slices.Sort(tokens)
		d.ManyTokens = 2 * tokens[len(tokens)/2]
	}
	d.PoorOutcome = 0.5 // where there are no outcomes yet, or only failures
	if len(outcomes) > 0 && (slices.Min(outcomes) < slices.Max(outcomes) || slices.Min(outcomes) > 0) {
		d.PoorOutcome = sum / float64(len(outcomes))
	}
	return nil
}

type usage struct {
	outcome       *float64
	calls, tokens int64
	triggered     bool
}

func (d Design) usageOf(ctx context.Context, q store.Querier, conversationID string) (usage, error) {
	return store.One(ctx, q, func(u *usage) []any { return []any{&u.outcome, &u.calls, &u.tokens, &u.triggered} }, `
		SELECT (SELECT outcome FROM conversation WHERE id = ?1), count(call.id),
			ifnull(sum(input_tokens), 0) + ifnull(sum(output_tokens), 0),
			?2 = '[]' OR EXISTS (SELECT 1 FROM turn t CROSS JOIN tool_call ON turn_id = t.id
				WHERE t.conversation_id = ?1 AND name IN (SELECT value FROM json_each(?2)))
		FROM turn CROSS JOIN call ON turn_id = turn.id WHERE turn.conversation_id = ?1`,
		conversationID, store.List(d.Tools))
}
