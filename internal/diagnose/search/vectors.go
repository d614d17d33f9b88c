package search

import (
	"context"
	"errors"
	"strings"

	"whet/internal/model/embed"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	embedBatch = 16
	// embeddedText is how much of a turn's start stands for its meaning.
	embeddedText = 400
)

// Embed gives vectors to the turns of some agents, the latest first, until more reports false.
// A sensitive turn is never sent to an endpoint.
func Embed(ctx context.Context, st *store.Store, e *embed.Embedder, agents []string, more func(done int) bool) error {
	last, err := store.Count(ctx, st, lastPassage)
	if err != nil {
		return err
	}
	done := 0
	goOn := func(added int) bool {
		done += added
		return more(done)
	}
	for _, agent := range agents {
		if !e.Allows(agent) {
			continue
		}
		if err := embedAgent(ctx, st, e, agent, last, goOn); err != nil {
			return err
		}
	}
	return nil
}

// embedAgent works back from the passage last to what is embedded already, and notes it once it gets there.
func embedAgent(ctx context.Context, st *store.Store, e *embed.Embedder, agent string, last int64, more func(added int) bool) error {
	floor, err := store.Embedded(ctx, st, agent, e.Name)
	if err != nil || floor >= last || !more(0) {
		return err
	}
	for top := last; ; {
		rows, err := store.All(ctx, st, func(p *passage) []any { return []any{&p.n, &p.id} }, `
			SELECT n, id FROM passage p WHERE n > ? AND n <= ? AND agent = ? AND NOT is_event
				AND NOT EXISTS (SELECT 1 FROM passage_vector WHERE n = p.n AND model = ?) ORDER BY n DESC LIMIT ?`, floor, top, agent, e.Name, embedBatch)
		if err == nil && len(rows) > 0 {
			err = embedTurns(ctx, st, e, agent, rows)
		}
		if err != nil {
			return err
		}
		if len(rows) < embedBatch {
			break
		}
		if !more(len(rows)) {
			return nil
		}
		top = rows[len(rows)-1].n
	}
	return st.Update(ctx, func(tx *store.Tx) error { return tx.SetEmbedded(ctx, agent, e.Name, last) })
}

func embedTurns(ctx context.Context, st *store.Store, e *embed.Embedder, agent string, rows []passage) error {
	loaded, err := load(ctx, st, idsOf(rows))
	if err != nil {
		return err
	}
	var ids, texts []string
	for _, row := range rows {
		if p := loaded[row.id]; strings.TrimSpace(p.text) != "" && (!p.sensitive || !e.Remote) {
			ids = append(ids, p.id)
			texts = append(texts, trace.Clip(trace.OneLine(p.text), embeddedText))
		}
	}
	vectors, err := e.Embed(ctx, agent, texts, ids...)
	if err != nil {
		return err
	}
	byID := map[string]embed.Vector{}
	for i, id := range ids {
		byID[id] = vectors[i]
	}
	return st.Update(ctx, func(tx *store.Tx) (err error) {
		for _, row := range rows { // one that was left out gets an empty vector, so that it is not tried again
			err = errors.Join(err, tx.Run(ctx, `INSERT OR REPLACE INTO passage_vector (n, model, vector)
				SELECT n, ?, ifnull(?, x'') FROM passage WHERE id = ?`, e.Name, byID[row.id], row.id))
		}
		return err
	})
}
