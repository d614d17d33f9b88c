package replay

import (
	"context"
	"slices"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

// checkTurns is how many turns of each kind a change is checked on.
const checkTurns = 5

// TurnsFor returns turns that a change should fix, then healthy ones.
func TurnsFor(ctx context.Context, q store.Querier, c trace.Change) ([]string, error) {
	turns, err := cameFrom(ctx, q, c)
	if err != nil {
		return nil, err
	}
	healthy, err := Sample(ctx, q, c.Agent, checkTurns, true)
	for _, id := range healthy {
		if !slices.Contains(turns, id) {
			turns = append(turns, id)
		}
	}
	return turns, err
}

// cameFrom returns the turns of the signals that a change answers and of its pattern, or else of its sources.
func cameFrom(ctx context.Context, q store.Querier, c trace.Change) ([]string, error) {
	signals, err := answered(ctx, q, c)
	if err != nil {
		return nil, err
	}
	// What a model or a person noticed may share its pattern with other causes, which the change cannot fix.
	wasRead := func(s trace.Signal) bool { return s.Reader() != trace.ByDetectors }
	if c.PatternID != "" && !slices.ContainsFunc(signals, wasRead) {
		more, err := store.Evidence(ctx, q, c.PatternID, 10*checkTurns)
		if err != nil {
			return nil, err
		}
		signals = append(signals, more...)
	}
	if turns, err := turnsOf(ctx, q, signals, checkTurns); err != nil || len(turns) > 0 {
		return turns, err
	}
	sources, err := change.Sources(ctx, q, c.ID)
	if err != nil {
		return nil, err
	}
	// One turn of each: the last that went wrong, or else the last.
	return store.Column[string](ctx, q, `
		SELECT id FROM (
			SELECT id, failed, started_at,
				row_number() OVER (PARTITION BY conversation_id ORDER BY failed DESC, started_at DESC, ord DESC) AS nth
			FROM (SELECT id, conversation_id, started_at, ord, EXISTS (SELECT 1 FROM signal
					WHERE conversation_id = t.conversation_id AND turn_id = t.id AND severity <> 'info') AS failed
				FROM turn t WHERE conversation_id IN (SELECT value FROM json_each(?)) AND agent = ?
					AND EXISTS (SELECT 1 FROM call WHERE turn_id = t.id)))
		WHERE nth = 1 ORDER BY failed DESC, started_at DESC, id LIMIT ?`, store.List(sources), c.Agent, checkTurns)
}

// answered returns the signals that a change was written against, or the rules that it folds.
func answered(ctx context.Context, q store.Querier, c trace.Change) ([]trace.Signal, error) {
	return store.Pick(ctx, q, store.Signals,
		"SELECT DISTINCT signal_id FROM change_signal WHERE change_id IN (SELECT value FROM json_each(?)) ORDER BY 1",
		store.List(append([]string{c.ID}, c.Fold.Changes...)))
}

// OfPattern returns up to n turns that show a pattern, from as many conversations as possible.
func OfPattern(ctx context.Context, q store.Querier, patternID string, n int) ([]string, error) {
	evidence, err := store.Evidence(ctx, q, patternID, 10*n)
	if err != nil {
		return nil, err
	}
	return turnsOf(ctx, q, evidence, n)
}

// turnsOf returns the first n turns of signals.
// It leaves out a turn that got no reply, such as a correction that ends its conversation.
func turnsOf(ctx context.Context, q store.Querier, signals []trace.Signal, n int) ([]string, error) {
	turns := make([]string, len(signals))
	for i, s := range signals {
		turns[i] = s.TurnID
	}
	return store.Column[string](ctx, q, `SELECT value FROM json_each(?)
		WHERE value <> '' AND EXISTS (SELECT 1 FROM call WHERE turn_id = value)
		GROUP BY value ORDER BY min(key) LIMIT ?`, store.List(turns), n)
}

// failures returns what makes a turn known-bad: the signals that the change answers and those of the pattern.
// Where neither narrows it, they are all that went wrong.
func failures(ctx context.Context, q store.Querier, turn trace.Turn, run *running) ([]trace.Signal, error) {
	all, err := store.Pick(ctx, q, store.Signals,
		"SELECT id FROM signal WHERE conversation_id = ? AND turn_id = ? ORDER BY at, id", turn.ConversationID, turn.ID)
	own := func(s trace.Signal) bool {
		return slices.ContainsFunc(run.answered, func(a trace.Signal) bool { return a.ID == s.ID })
	}
	anyKind := run.PatternID == "" && !slices.ContainsFunc(all, own)
	return slices.DeleteFunc(all, func(s trace.Signal) bool {
		ofPattern := run.PatternID != "" && s.PatternID == run.PatternID
		return !own(s) && (s.Severity == trace.Info || !anyKind && !ofPattern)
	}), err
}
