package replay

import (
	"context"
	"slices"

	"whet/internal/store"
	"whet/internal/trace"
)

// poolSize is how many of an agent's latest turns a sample is drawn from.
const poolSize = 1000

// Sample returns up to n of an agent's recent turns that differ as much as possible
// in user, route and topic. With healthy, they are turns in which nothing went wrong, and whose
// conversation did not fail: a fix may rightly change any turn of one that did.
func Sample(ctx context.Context, q store.Querier, agent string, n int, healthy bool) ([]string, error) {
	type candidate struct {
		id, conversation, user, route, query string
		words                                map[string]bool
		nearest                              float64 // its likeness to the most similar turn taken
	}
	pool, err := store.All(ctx, q, func(c *candidate) []any {
		return []any{&c.id, &c.conversation, &c.user, &c.route, store.Text(&c.query)}
	}, `
		SELECT t.id, c.id, t.user, ifnull(nullif(t.meta, '') ->> 'route', ''), (SELECT data FROM blobs WHERE hash = t.query)
		FROM (SELECT id, `+store.Failed+` AS failed FROM conversation c
				WHERE agent = ? ORDER BY ended_at DESC LIMIT ?3) c
			CROSS JOIN turn t ON t.conversation_id = c.id AND NOT (?2 AND failed IS 1)
		WHERE t.query IS NOT NULL AND EXISTS (SELECT 1 FROM call WHERE turn_id = t.id AND status = 'ok')
			AND NOT (?2 AND EXISTS (SELECT 1 FROM signal WHERE conversation_id = c.id AND turn_id = t.id AND severity <> 'info'))
		ORDER BY t.started_at DESC, t.id LIMIT ?3`, agent, healthy, poolSize)
	for i := range pool {
		pool[i].words = map[string]bool{}
		for _, word := range trace.Words(trace.Clip(pool[i].query, 500)) {
			pool[i].words[word] = true
		}
	}
	var sample []string
	taken := map[string]float64{}
	cost := func(c candidate) float64 {
		return c.nearest + 0.5*taken["user "+c.user] + 0.5*taken["route "+c.route] + 0.25*taken[c.conversation]
	}
	for len(sample) < n && len(pool) > 0 {
		best := 0
		for i, c := range pool {
			if cost(c) < cost(pool[best]) {
				best = i
			}
		}
		picked := pool[best]
		sample = append(sample, picked.id)
		pool = slices.Delete(pool, best, best+1)
		for _, key := range []string{"user " + picked.user, "route " + picked.route, picked.conversation} {
			taken[key]++
		}
		for i := range pool {
			shared := 0
			for word := range picked.words {
				if pool[i].words[word] {
					shared++
				}
			}
			pool[i].nearest = max(pool[i].nearest, float64(shared)/float64(max(1, min(len(picked.words), len(pool[i].words)))))
		}
	}
	return sample, err
}
