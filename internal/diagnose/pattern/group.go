// Package pattern groups signals by their cause.
package pattern

import (
	"context"
	"errors"
	"slices"
	"strings"

	"whet/internal/store"
	"whet/internal/trace"
)

const (
	cursor   = "group"
	pageSize = 2000
	// telling is how many constant words make a message mean the same whichever tool says it.
	telling = 3
)

// Group gives each new or changed signal its pattern, and returns how many signals it read.
func Group(ctx context.Context, st *store.Store) (total int, err error) {
	for {
		from, err := store.Cursor(ctx, st, cursor)
		if err != nil {
			return total, err
		}
		to, err := store.Value[int64](ctx, st, "SELECT ifnull(max(seq), 0) FROM (SELECT seq FROM signal WHERE seq > ? ORDER BY seq LIMIT ?)", from, pageSize)
		if err != nil {
			return total, err
		}
		if to == 0 {
			return total, recountStale(ctx, st)
		}
		signals, err := store.Signals(ctx, st, "WHERE seq > ? AND seq <= ? ORDER BY at, id", from, to)
		if err != nil {
			return total, err
		}
		err = st.Update(ctx, func(tx *store.Tx) error {
			for _, s := range signals {
				if err := assign(ctx, tx, s); err != nil {
					return err
				}
			}
			return tx.SetCursor(ctx, cursor, to)
		})
		if total += len(signals); err != nil {
			return total, err
		}
	}
}

// describe returns the pattern that s would found, and the key that leads to it.
func describe(s trace.Signal) (p trace.Pattern, key string) {
	d := s.Detail
	if d.Summary == "" {
		d.Summary = trace.Clip(trace.OneLine(s.Evidence), 300)
	}
	p = trace.Pattern{ID: trace.ShortID("p", s.ID, d.Cause), Agent: s.Agent, Kind: s.Kind, Cause: d.Cause, Title: d.Summary, Severity: s.Severity}
	if d.Cause != "" {
		return p, trace.HashID(s.Agent, s.Kind, "cause", d.Cause)
	}
	p.Template = Template(d.Summary)
	words := trace.Words(p.Template)
	if len(words) < telling || s.Kind != trace.KindToolError {
		words = append(words, d.Subject)
	}
	return p, trace.HashID(append([]string{s.Agent, s.Kind}, words...)...)
}

func assign(ctx context.Context, tx *store.Tx, s trace.Signal) error {
	p, key := describe(s)
	id, err := store.Value[string](ctx, tx, "SELECT pattern_id FROM pattern_key WHERE key = ?", key)
	if errors.Is(err, store.ErrNotFound) {
		id, err = p.ID, errors.Join(
			tx.Run(ctx, "INSERT OR IGNORE INTO pattern (id, agent, kind, cause, title, template, status, severity) VALUES (?, ?, ?, ?, ?, ?, 'open', ?)",
				p.ID, p.Agent, p.Kind, p.Cause, p.Title, p.Template, string(p.Severity)),
			tx.Run(ctx, "INSERT INTO pattern_key VALUES (?, ?)", key, p.ID))
	}
	if err != nil || id == s.PatternID {
		return err
	}
	return errors.Join(
		tx.Run(ctx, "UPDATE signal SET pattern_id = ? WHERE id = ?", id, s.ID),
		tx.Run(ctx, "UPDATE pattern SET stale = 1 WHERE id IN (?, ?) AND NOT stale", id, s.PatternID))
}

func recountStale(ctx context.Context, st *store.Store) error {
	stale, err := store.All(ctx, st, func(p *trace.Pattern) []any { return []any{&p.ID, &p.Kind, &p.Title, &p.Template} },
		"SELECT id, kind, title, template FROM pattern WHERE stale")
	if err != nil || len(stale) == 0 {
		return err
	}
	return st.Update(ctx, func(tx *store.Tx) error {
		for _, p := range stale {
			signals, err := store.Signals(ctx, tx, "WHERE pattern_id = ? LIMIT 50", p.ID)
			if err != nil {
				return err
			}
			err = tx.Run(ctx, `UPDATE pattern SET stale = 0, title = ?2, (signals, conversations, first_seen, last_seen, score) = (
					SELECT count(*), count(DISTINCT nullif(conversation_id, '')), min(at), max(at),
						(count(DISTINCT conversation_id) + ln(1 + count(*))) * CASE pattern.severity WHEN 'critical' THEN 3 WHEN 'warning' THEN 1 ELSE 0.001 END
					FROM signal WHERE pattern_id = ?1)
				WHERE id = ?1`, p.ID, title(p, signals))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// title names a pattern after its tools and its template.
func title(p trace.Pattern, signals []trace.Signal) string {
	if p.Template == "" {
		return p.Title
	}
	var subjects []string
	for _, s := range signals {
		if s.Detail.Subject != "" {
			subjects = append(subjects, s.Detail.Subject)
		}
	}
	slices.Sort(subjects)
	subjects = slices.Compact(subjects)
	text := trace.Clip(strings.ReplaceAll(p.Template, Wildcard, "…"), 160)
	if p.Kind == trace.KindCorrection {
		text = `the user said "` + text + `"`
	}
	switch {
	case len(subjects) == 0:
		return text
	case len(subjects) > 2:
		subjects = append(subjects[:2], "others")
	}
	return strings.Join(subjects, ", ") + ": " + text
}
