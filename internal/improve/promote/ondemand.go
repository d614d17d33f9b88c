package promote

import (
	"context"
	"errors"
	"slices"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

// ProposeFor returns the change that waits for a pattern, which it writes from a template if there has been none.
func ProposeFor(ctx context.Context, st *store.Store, patternID string) (id string, err error) {
	if patternID == "" {
		return "", nil
	}
	p, err := store.Pattern(ctx, st, patternID)
	if err != nil {
		return "", err
	}
	signals, evidenceErr := evidence(ctx, st, p.ID)
	tried, err := change.List(ctx, st, change.Filter{PatternID: p.ID, Order: store.Latest})
	if err := errors.Join(evidenceErr, err); err != nil {
		return "", err
	}
	waits := func(c trace.Change) bool { return c.Status == trace.ChangeProposed && c.Text != "" }
	if i := slices.IndexFunc(tried, waits); i >= 0 {
		return tried[i].ID, nil
	}
	c, err := Write(p, signals)
	if err != nil || c.Text == "" || len(tried) > 0 {
		return "", err
	}
	return c.ID, st.Update(ctx, func(tx *store.Tx) error {
		_, _, err := change.Propose(ctx, tx, c, sources(signals)...)
		return err
	})
}

// Among returns what the templates would tell an agent about the patterns in some conversations, written from those
// conversations alone. The pattern that most of them have comes first. Nothing is stored.
func Among(ctx context.Context, q store.Querier, conversationIDs []string) (all []trace.Change, err error) {
	const most = 8
	patterns, err := store.Pick(ctx, q, store.Patterns, `SELECT pattern_id FROM signal
		WHERE conversation_id IN (SELECT value FROM json_each(?)) AND severity <> 'info'
			AND pattern_id IN (SELECT id FROM pattern WHERE status <> 'muted')
		GROUP BY 1 ORDER BY count(DISTINCT conversation_id) DESC, 1 LIMIT ?`, store.List(conversationIDs), most)
	signals, signalsErr := store.Signals(ctx, q, store.SignalFilter{ConversationIDs: conversationIDs})
	signals, trustErr := withoutFalseRemedies(ctx, q, signals)
	if err := errors.Join(err, signalsErr, trustErr); err != nil {
		return nil, err
	}
	for _, p := range patterns {
		own := slices.DeleteFunc(slices.Clone(signals), func(s trace.Signal) bool { return s.PatternID != p.ID })
		p.Signals, p.Conversations = len(own), len(slices.Compact(slices.Sorted(slices.Values(sources(own)))))
		responses, err := Responses(p, own)
		if err != nil {
			return nil, err
		}
		responses = slices.DeleteFunc(responses, func(c trace.Change) bool { return c.Kind == trace.ChangeGate })
		all = append(all, responses[:min(len(responses), 2)]...)
	}
	return all, nil
}
