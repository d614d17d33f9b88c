package promote

import (
	"context"
	"fmt"
	"slices"

	"whet/internal/store"
	"whet/internal/trace"
)

// evidence returns the signals that a proposal is written from.
func evidence(ctx context.Context, q store.Querier, patternID string) ([]trace.Signal, error) {
	signals, err := store.Evidence(ctx, q, patternID, sampleSize)
	if err != nil {
		return nil, err
	}
	return withoutFalseRemedies(ctx, q, signals)
}

// withoutFalseRemedies drops what the agent did next in a conversation that went on to fail, which is no remedy.
// A contrast signal's remedy comes from runs that passed.
func withoutFalseRemedies(ctx context.Context, q store.Querier, signals []trace.Signal) ([]trace.Signal, error) {
	failed, err := store.Column[string](ctx, q, `SELECT id FROM conversation c
		WHERE id IN (SELECT value FROM json_each(?)) AND `+store.Failed, store.List(sources(signals)))
	for i, s := range signals {
		if r := s.Detail.Remedy; s.Source != trace.SourceContrast && slices.Contains(failed, s.ConversationID) {
			signals[i].Detail.Remedy = trace.Remedy{Resent: r.Resent, Said: r.Said, Advice: r.Advice}
		}
	}
	return signals, err
}

// contrasted gives a rule for a contrast pattern its rationale and its confidence.
func contrasted(c trace.Change, p trace.Pattern, inferred bool) trace.Change {
	basis, confidence := "passed runs of the same task did otherwise", 0.5
	if inferred {
		basis, confidence = "the cause is inferred: no passed run of the same task vouches for it", 0.3
	}
	c.Rationale = fmt.Sprintf("Seen in %s, and %s. That shows what differed and not why, so edit in the condition "+
		"if you know it. Its trial is judged by outcomes.", trace.Count(p.Conversations, "failed conversation"), basis)
	c.Confidence = &confidence
	return c
}
