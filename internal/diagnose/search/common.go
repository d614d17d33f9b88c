package search

import (
	"context"

	"whet/internal/embed"
	"whet/internal/store"
)

// maxRanked is how many matches Browse will rank. Ranking reads each of them, which takes seconds for a million.
const maxRanked = 5000

// Browse is Find for someone who is waiting: words that are too common to rank give their latest turns.
func Browse(ctx context.Context, q store.Querier, e *embed.Embedder, query Query) ([]Hit, error) {
	common, err := store.Value[bool](ctx, q, "SELECT count(*) = ?2 FROM (SELECT 1 FROM passage_words WHERE passage_words MATCH ?1 LIMIT ?2)", expression(query.Text), maxRanked)
	if err != nil {
		return nil, err
	} else if !common {
		return Find(ctx, q, e, query)
	}
	found, err := store.All(ctx, q, func(p *passage) []any { return []any{&p.id} }, `SELECT id FROM passage_words w CROSS JOIN passage ON n = w.rowid
		WHERE passage_words MATCH ? AND ? IN ('', agent) ORDER BY w.rowid DESC LIMIT ?`, expression(query.Text), query.Agent, query.Limit)
	if err != nil {
		return nil, err
	}
	loaded, err := load(ctx, q, found)
	var hits []Hit
	for _, row := range found {
		if p, ok := loaded[row.id]; ok {
			hits = append(hits, Hit{Agent: p.agent, ConversationID: p.conversationID, TurnID: p.id, At: p.at, Match: "words", Excerpt: excerpt(p.text, query.Text)})
			if last := &hits[len(hits)-1]; p.isEvent {
				last.TurnID, last.EventID = "", p.id
			}
		}
	}
	return hits, err
}
