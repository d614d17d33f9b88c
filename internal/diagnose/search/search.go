package search

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"whet/internal/embed"
	"whet/internal/store"
	"whet/internal/trace"
)

// Query says what to find.
type Query struct {
	// Text is words that must all occur. Double quotes make a phrase, and nothing else is syntax.
	Text  string `json:"text"`
	Agent string `json:"agent,omitempty"`
	Limit int    `json:"limit,omitempty"` // 20, if 0
}

// Hit is a turn or an event that was found.
type Hit struct {
	Agent          string    `json:"agent"`
	ConversationID string    `json:"conversation_id,omitempty"`
	TurnID         string    `json:"turn_id,omitempty"`
	EventID        string    `json:"event_id,omitempty"`
	At             time.Time `json:"at"`
	Match          string    `json:"match"` // "words", "meaning" or "both"
	Excerpt        string    `json:"excerpt"`
}

const (
	// minSimilarity keeps out turns that are only the nearest of the unrelated.
	minSimilarity = 0.3
	// maxCompared is how many of the latest vectors a query is compared with.
	maxCompared = 100_000
	// maxRanked is how many matches are ranked. Ranking reads each of them, which takes seconds for a million.
	maxRanked = 5000
)

// Find searches what has been indexed. e may be nil. If it fails, the hits by words are returned along with its error.
func Find(ctx context.Context, q store.Querier, e *embed.Embedder, query Query) ([]Hit, error) {
	limit := cmp.Or(query.Limit, 20)
	byWords, err := matching(ctx, q, query, limit)
	if err != nil {
		return nil, err
	}
	byMeaning, meaningErr := nearest(ctx, q, e, query, limit)
	// Reciprocal rank fusion needs no common scale for the two lists.
	scores, how := map[string]float64{}, map[string]int{}
	var found []passage
	for list, passages := range [][]passage{byWords, byMeaning} {
		for rank, p := range passages {
			if how[p.id] == 0 {
				found = append(found, p)
			}
			scores[p.id], how[p.id] = scores[p.id]+1/float64(60+rank), how[p.id]|1<<list
		}
	}
	slices.SortStableFunc(found, func(a, b passage) int { return cmp.Compare(scores[b.id], scores[a.id]) })
	found = found[:min(len(found), limit)]
	loaded, err := load(ctx, q, found)
	hits := []Hit{}
	for _, row := range found {
		p, ok := loaded[row.id]
		hit := Hit{Agent: p.agent, ConversationID: p.conversationID, TurnID: p.id, At: p.at,
			Match: [...]string{1: "words", 2: "meaning", 3: "both"}[how[row.id]], Excerpt: excerpt(p.text, query.Text)}
		if p.isEvent {
			hit.TurnID, hit.EventID = "", p.id
		}
		if ok {
			hits = append(hits, hit)
		}
	}
	return hits, cmp.Or(err, meaningErr)
}

// matching returns the best matches by words, or the latest if the words are too common to rank.
func matching(ctx context.Context, q store.Querier, query Query, limit int) ([]passage, error) {
	words, order := expression(query.Text), "rank, n DESC"
	common, err := store.Value[bool](ctx, q, "SELECT count(*) = ?2 FROM (SELECT 1 FROM passage_words WHERE passage_words MATCH ?1 LIMIT ?2)", words, maxRanked)
	if err != nil {
		return nil, err
	} else if common {
		order = "w.rowid DESC"
	}
	return store.All(ctx, q, func(p *passage) []any { return []any{&p.id} }, `SELECT id FROM passage_words w CROSS JOIN passage ON n = w.rowid
		WHERE passage_words MATCH ? AND ? IN ('', agent) ORDER BY `+order+" LIMIT ?", words, query.Agent, limit)
}

// terms splits a query into words and quoted phrases.
func terms(text string) (all []string) {
	for i, part := range strings.Split(strings.ReplaceAll(text, "\x00", " "), `"`) {
		if i%2 == 1 {
			all = append(all, part)
		} else {
			all = append(all, strings.Fields(part)...)
		}
	}
	return slices.DeleteFunc(all, func(term string) bool { return len(trace.Words(term)) == 0 })
}

// expression quotes each term, so that none is FTS5's syntax.
func expression(text string) string { return `"` + spaced(strings.Join(terms(text), `" "`)) + `"` }

func nearest(ctx context.Context, q store.Querier, e *embed.Embedder, query Query, limit int) ([]passage, error) {
	if e == nil {
		return nil, nil
	}
	type scored struct {
		passage
		similarity float64
	}
	// An endpoint's call is booked to an agent that has consented, as one with vectors has.
	agents, err := store.Column[string](ctx, q, "SELECT agent FROM passage_vector JOIN passage USING (n) WHERE model = ? AND ? IN ('', agent) ORDER BY n DESC LIMIT 1", e.Name, query.Agent)
	if err != nil || len(agents) == 0 || !e.Allows(agents[0]) {
		return nil, err
	}
	wanted, err := e.Embed(ctx, agents[0], []string{query.Text})
	if err != nil {
		return nil, err
	}
	rows, err := store.All(ctx, q, func(s *scored) []any { return []any{&s.id, wanted[0].CosineInto(&s.similarity)} },
		"SELECT id, vector FROM passage_vector JOIN passage USING (n) WHERE model = ? AND ? IN ('', agent) ORDER BY n DESC LIMIT ?", e.Name, query.Agent, maxCompared)
	slices.SortStableFunc(rows, func(a, b scored) int { return cmp.Compare(b.similarity, a.similarity) })
	var found []passage
	for _, row := range rows[:min(len(rows), limit)] {
		if row.similarity >= minSimilarity {
			found = append(found, row.passage)
		}
	}
	return found, err
}

// excerpt returns the part of text around the query, or around the first of its terms that text has.
func excerpt(text, query string) string {
	text = trace.OneLine(text)
	lower := strings.Map(func(r rune) rune { // keeps every offset
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.ToValidUTF8(text, "?"))
	for _, term := range append([]string{query}, terms(query)...) {
		if at := strings.Index(lower, strings.ToLower(term)); at >= 0 {
			return trace.ClipStart(text[:at], 50) + trace.Clip(text[at:], 150)
		}
	}
	return trace.Clip(text, 200)
}
