// Package promote turns the worst open patterns into proposed changes, from templates and evidence.
package promote

import (
	"context"
	"fmt"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// maxWaiting keeps an agent's inbox short enough to be read.
	maxWaiting = 5
	// sampleSize is how many of a pattern's signals a proposal is written from.
	sampleSize = 60
)

// Recurs reports whether a pattern has been seen enough to act on.
func Recurs(p trace.Pattern) bool {
	switch {
	case !p.Active() || p.Severity == trace.Info:
		return false
	case p.Kind == trace.KindCorrection: // a person should not have to say it twice
		return true
	}
	return p.Conversations >= 3 || p.Cause != "" && p.Signals >= 3 && p.Kind == trace.KindToolError || p.Conversations >= 2 && p.Signals >= 5
}

// Run proposes a change for each recurring pattern that has never had one, and whose remedy the logs show.
func Run(ctx context.Context, st *store.Store) ([]trace.Change, error) {
	patterns, err := store.Patterns(ctx, st, `status IN ('open', 'regressed') AND severity <> 'info'
		AND NOT EXISTS (SELECT 1 FROM change WHERE pattern_id = pattern.id) ORDER BY score DESC, id`)
	if err != nil {
		return nil, err
	}
	var proposed []trace.Change
	for _, p := range patterns {
		if !Recurs(p) {
			continue
		}
		c, isNew, err := propose(ctx, st, p)
		if err != nil {
			return proposed, fmt.Errorf("propose a change for %s: %w", p.ID, err)
		}
		if isNew {
			proposed = append(proposed, c)
		}
	}
	return proposed, nil
}

func propose(ctx context.Context, st *store.Store, p trace.Pattern) (c trace.Change, isNew bool, err error) {
	waiting, err := store.Value[int](ctx, st, "SELECT count(*) FROM change WHERE agent = ? AND status = 'proposed' AND author = ?", p.Agent, change.ByTemplate)
	if err != nil || waiting >= maxWaiting {
		return c, false, err
	}
	signals, err := store.Evidence(ctx, st, p.ID, sampleSize)
	if err != nil {
		return c, false, err
	}
	if c, err = Write(p, signals); err != nil || c.Text == "" {
		return c, false, err
	}
	var sources []string
	for _, s := range signals {
		sources = append(sources, s.ConversationID)
	}
	err = st.Update(ctx, func(tx *store.Tx) (err error) {
		c, isNew, err = change.Propose(ctx, tx, c, sources...)
		return err
	})
	return c, isNew, err
}

// NeedsRemedy reports whether a pattern recurs, has no change waiting, and its logs show no remedy, so that only the operator can give one.
func NeedsRemedy(ctx context.Context, q store.Querier, p trace.Pattern) (bool, error) {
	if !Recurs(p) {
		return false, nil
	}
	changes, err := change.List(ctx, q, "WHERE pattern_id = ? ORDER BY status = 'proposed' DESC LIMIT 1", p.ID)
	if err != nil || len(changes) > 0 {
		return err == nil && changes[0].Status != trace.ChangeProposed, err
	}
	signals, err := store.Evidence(ctx, q, p.ID, sampleSize)
	if err != nil {
		return false, err
	}
	c, err := Write(p, signals)
	return c.Text == "", err
}
