package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"whet/internal/diagnose/search"
	"whet/internal/store"
	"whet/internal/trace"
)

// searchWait is how long a search first embeds turns that are new.
const searchWait = 3 * time.Second

// Search finds turns and events, having indexed what is new. progress may be nil.
// If the embedder fails, the hits by words are returned along with its error.
func (a *App) Search(ctx context.Context, query search.Query, progress func(string)) ([]search.Hit, error) {
	if len(trace.Words(query.Text)) == 0 || query.Limit < 0 {
		return nil, fmt.Errorf("%w: a search needs at least one word, and a limit that is not negative", ErrInvalid)
	}
	env := a.Env(progress)
	embedder := env.Embedder()
	query.Text = a.Redactor().String(query.Text)
	indexErr := env.Index(ctx, searchWait)
	if indexErr != nil {
		embedder = nil
	}
	hits, err := search.Find(ctx, a.Store, embedder, query)
	return hits, errors.Join(indexErr, err)
}

// Embedded says how many turns can be found by their meaning.
type Embedded struct {
	Model    string `json:"model"`
	Turns    int    `json:"turns"`
	Embedded int    `json:"embedded"`
}

// Embed downloads the embedding model if need be, and embeds every turn that may be. progress may be nil.
func (a *App) Embed(ctx context.Context, progress func(string)) (Embedded, error) {
	env := a.Env(progress)
	embedder := env.Embedder()
	if embedder == nil {
		const example = "embeddings: {name: sentence-transformers/all-MiniLM-L6-v2}"
		return Embedded{}, fmt.Errorf("no embedding model is named; add `%s` to %s", example, a.Dir.Config())
	}
	err := embedder.Download(ctx, a.Dir, env.Progress)
	if err == nil {
		err = env.Index(ctx, 0)
	}
	if err != nil {
		return Embedded{}, err
	}
	return a.Embedded(ctx)
}

// Embedded counts the turns that the configured model has embedded. With none, it counts nothing.
func (a *App) Embedded(ctx context.Context) (Embedded, error) {
	if a.Config().Embeddings == nil {
		return Embedded{}, nil
	}
	return store.One(ctx, a.Store, func(e *Embedded) []any { return []any{&e.Model, &e.Turns, &e.Embedded} },
		`SELECT ?1, (SELECT count(*) FROM passage WHERE NOT is_event),
			(SELECT count(*) FROM passage_vector WHERE model = ?1 AND length(vector) > 0)`, a.Config().Embeddings.Name)
}
