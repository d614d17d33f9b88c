// Package pattern groups signals by their cause, ranks the patterns, and finds which of them go together.
package pattern

import (
	"context"
	"errors"
	"slices"

	"whet/internal/pattern/mine"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// Cursor says up to where signals have been grouped.
	Cursor   = "group"
	pageSize = 2000
	// maxRelatives bounds the shapes that a new one is compared with.
	maxRelatives = 2000
)

// Group gives each new or changed signal its pattern, ranks what that changed, and returns how many signals it read.
func Group(ctx context.Context, st *store.Store) (total int, err error) {
	err = st.Follow(ctx, Cursor, "signal", pageSize, func(from, to int64) (func(*store.Tx) error, error) {
		signals, err := store.Signals(ctx, st, store.SignalFilter{Changed: store.Span{After: from, Through: to}})
		total += len(signals)
		return func(tx *store.Tx) error { return assign(ctx, tx, signals) }, err
	})
	return total, errors.Join(err, followChecks(ctx, st), Rank(ctx, st))
}

// relatives names the shapes that could share a template.
type relatives struct {
	agent, family string
	size          int
}

// assign learns the signals' new wordings, joins those that share a template, and then places the signals.
func assign(ctx context.Context, tx *store.Tx, signals []trace.Signal) error {
	var grown []relatives
	keys := make([]string, len(signals))
	for i, s := range signals {
		w := wordingOf(s)
		keys[i] = w.key(s.Agent)
		isNew, err := learn(ctx, tx, keys[i], w, s)
		if err != nil {
			return err
		}
		if r := (relatives{s.Agent, w.Family, w.size()}); isNew && r.size > 0 && !slices.Contains(grown, r) {
			grown = append(grown, r)
		}
	}
	for _, r := range grown {
		if err := generalise(ctx, tx, r); err != nil {
			return err
		}
	}
	for i, s := range signals {
		// A signal that a person moved by itself has its own id as a key, which comes before its wording's.
		id, err := store.Value[string](ctx, tx, "SELECT pattern_id FROM pattern_key WHERE key IN (?1, ?2) ORDER BY key = ?1 DESC LIMIT 1", s.ID, keys[i])
		if err == nil && s.PatternID == "" {
			err = regress(ctx, tx, id, s)
		}
		if err == nil {
			err = tx.Run(ctx, "UPDATE signal SET pattern_id = ?1 WHERE id = ?2 AND pattern_id <> ?1", id, s.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// learn founds a pattern for a wording that is new. Its id comes from the signal, so it outlasts any template.
func learn(ctx context.Context, tx *store.Tx, key string, w Wording, s trace.Signal) (isNew bool, err error) {
	id := trace.ShortID("p", s.ID, s.Detail.Cause)
	if s.PatternID != "" { // reworded since it was grouped, and it may have founded that pattern
		id = trace.ShortID("p", s.ID, key)
	}
	n, err := tx.Exec(ctx, `INSERT OR IGNORE INTO pattern_key
		(key, pattern_id, founded, agent, family, size, shape, template, placed, conversation_id)
		VALUES (?1, ?2, ?2, ?3, ?4, ?5, ?6, ?6, 0, ?7)`,
		key, id, s.Agent, w.Family, w.size(), w.Shape, s.ConversationID)
	if err != nil || n == 0 {
		return false, err
	}
	return true, create(ctx, tx, id, s)
}

// create makes the pattern id after a signal, or brings it back if it was merged. Rank gives it its title.
func create(ctx context.Context, tx *store.Tx, id string, s trace.Signal) error {
	return tx.Run(ctx, `INSERT INTO pattern (id, agent, kind, cause, title, template, status, severity, stale) VALUES (?, ?, ?, ?, ?, '', 'open', ?, 1)
		ON CONFLICT DO UPDATE SET merged_into = '', stale = 1`, id, s.Agent, s.Kind, s.Detail.Cause, summary(s), string(s.Severity))
}

// generalise mines the templates of some relatives again, and merges the patterns that now share one.
func generalise(ctx context.Context, tx *store.Tx, r relatives) error {
	type row struct{ key, shape, template string }
	rows, err := store.All(ctx, tx, func(k *row) []any { return []any{&k.key, &k.shape, &k.template} },
		"SELECT key, shape, template FROM pattern_key WHERE agent = ? AND family = ? AND size = ? AND NOT placed ORDER BY shape <> template, template LIMIT ?",
		r.agent, r.family, r.size, maxRelatives)
	if err != nil {
		return err
	}
	// A known template stands for its shapes, so what was generalised stays so.
	shapes := make([]string, len(rows))
	for i, k := range rows {
		shapes[i] = k.template
	}
	general := slices.DeleteFunc(slices.Clone(rows), func(k row) bool { return k.template == k.shape })
	general = slices.CompactFunc(general, func(a, b row) bool { return a.template == b.template })
	owners := map[string][]string{}
	for i, template := range mine.Generalise(shapes) {
		if template == rows[i].shape {
			if j := slices.IndexFunc(general, func(k row) bool { return mine.Covers(k.template, template) }); j >= 0 {
				template = general[j].template
			}
		}
		owners[template] = append(owners[template], rows[i].key)
		if template != rows[i].template {
			if err := tx.Run(ctx, "UPDATE pattern_key SET template = ? WHERE key = ?", template, rows[i].key); err != nil {
				return err
			}
		}
	}
	for _, keys := range owners {
		if len(keys) == 1 {
			continue
		}
		ids, err := store.Column[string](ctx, tx, "SELECT DISTINCT pattern_id FROM pattern_key WHERE key IN (SELECT value FROM json_each(?))", store.List(keys))
		if err == nil && len(ids) > 1 {
			err = join(ctx, tx, ids)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
