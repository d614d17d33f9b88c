package pattern

import (
	"context"
	"errors"
	"slices"
	"strings"

	"whet/internal/model/embed"
	"whet/internal/pattern/mine"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// DefaultJoin is the similarity at which two templates are taken for one cause.
	DefaultJoin = 0.75
	// embedBatch bounds what one cycle embeds for one agent, the worst patterns first.
	embedBatch = 64
)

// JoinParaphrases embeds an agent's new templates, and merges each with the most similar pattern of its kind, if that is similar enough.
func JoinParaphrases(ctx context.Context, st *store.Store, e *embed.Embedder, agent string, threshold float64) error {
	fresh, err := store.Pick(ctx, st, store.Patterns, `SELECT id FROM pattern
		WHERE signals > 0 AND agent = ? AND template <> ''
			AND NOT EXISTS (SELECT 1 FROM pattern_vector WHERE pattern_id = id AND model = ?)
		ORDER BY score DESC, id LIMIT ?`, agent, e.Name, embedBatch)
	if err != nil || len(fresh) == 0 {
		return err
	}
	ids, texts := make([]string, len(fresh)), make([]string, len(fresh))
	for i, p := range fresh {
		ids[i] = p.ID
		texts[i] = trace.OneLine(strings.ReplaceAll(p.Template, mine.Wildcard, " ")) + "."
	}
	// The ledger names a turn that each template comes from.
	turns, err := store.Column[string](ctx, st,
		"SELECT ifnull((SELECT turn_id FROM signal WHERE pattern_id = value ORDER BY at LIMIT 1), '') FROM json_each(?)", store.List(ids))
	if err != nil {
		return err
	}
	vectors, err := e.Embed(ctx, agent, texts, slices.DeleteFunc(turns, func(id string) bool { return id == "" })...)
	if err != nil {
		return err
	}
	err = st.Update(ctx, func(tx *store.Tx) error {
		for i, p := range fresh {
			if err := joinNearest(ctx, tx, p, e.Name, vectors[i], threshold); err != nil {
				return err
			}
		}
		return nil
	})
	return errors.Join(err, Rank(ctx, st))
}

func joinNearest(ctx context.Context, tx *store.Tx, p trace.Pattern, model string, vector embed.Vector, threshold float64) error {
	type row struct {
		id, title, template string
		vector              embed.Vector
	}
	rows, err := store.All(ctx, tx, func(r *row) []any { return []any{&r.id, &r.title, &r.template, &r.vector} },
		"SELECT id, title, template, vector FROM pattern JOIN pattern_vector ON pattern_id = id WHERE agent = ? AND kind = ? AND model = ? AND signals > 0",
		p.Agent, p.Kind, model)
	nearest := ""
	for _, r := range rows {
		// Grouping keeps equal templates apart for a reason that embeddings cannot see: the tool, or the HTTP status.
		distinct := r.template == p.Template || !slices.Equal(httpStatus.FindAllString(r.title, 1), httpStatus.FindAllString(p.Title, 1))
		if similarity := vector.Cosine(r.vector); similarity >= threshold && !distinct {
			nearest, threshold = r.id, similarity
		}
	}
	if err == nil && nearest != "" {
		err = join(ctx, tx, []string{nearest, p.ID})
	}
	return errors.Join(err, tx.Run(ctx,
		"INSERT OR REPLACE INTO pattern_vector (pattern_id, model, vector) VALUES (?, ?, ?)", p.ID, model, vector))
}
