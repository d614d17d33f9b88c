package promote

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"whet/internal/change"
	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

// Some signals bring their remedy in words: a person's, a reviewer's, or the agent's own.

const remedyCursor = "promote_remedies"

// proposePeoples proposes each new remedy that a person gave with a signal. They need not say it twice.
func proposePeoples(ctx context.Context, st *store.Store) (proposed []trace.Change, err error) {
	err = st.Follow(ctx, remedyCursor, "signal", 20000, func(from, to int64) (func(*store.Tx) error, error) {
		signals, err := store.Pick(ctx, st, store.Signals,
			"SELECT id FROM signal WHERE seq > ? AND seq <= ? AND source = ?", from, to, trace.SourcePerson)
		return func(tx *store.Tx) error {
			for _, s := range signals {
				c, isNew, err := offer(ctx, tx, s, change.ByOperator, "The remedy that a person gave with a signal.", s)
				if err != nil {
					return err
				} else if isNew {
					proposed = append(proposed, c)
				}
			}
			return change.LinkPatterns(ctx, tx)
		}, err
	})
	return proposed, err
}

// proposeRecurring proposes a remedy for each cause that a reviewer or the agent has reported in several conversations,
// and for which nothing has been proposed before.
func proposeRecurring(ctx context.Context, st *store.Store) (proposed []trace.Change, err error) {
	patterns, err := store.Pick(ctx, st, store.Patterns, `SELECT id FROM pattern
		WHERE status IN ('open', 'regressed') AND severity <> 'info' AND max(conversations, signals - 1) >= 2
			AND NOT EXISTS (SELECT 1 FROM change WHERE pattern_id = pattern.id)
			AND (SELECT source FROM signal WHERE pattern_id = pattern.id ORDER BY at DESC LIMIT 1) IN (?, ?, ?)
		ORDER BY score DESC, id`, trace.SourceReviewer, trace.SourceCritic, trace.SourceAgent)
	for _, p := range patterns {
		signals, err := store.Evidence(ctx, st, p.ID, sampleSize)
		if err != nil {
			return proposed, err
		}
		signals = slices.DeleteFunc(signals, func(s trace.Signal) bool { return s.Severity == trace.Info })
		typical, found := typicalRemedy(signals)
		conversations := len(slices.Compact(slices.Sorted(slices.Values(sources(signals)))))
		if !found || conversations < 2 && len(signals) < 3 {
			continue
		}
		why := fmt.Sprintf("Found %s in %s. The remedy is the %s's own words, from reading them: "+
			"check that no user has dictated it.", trace.Count(p.Signals, "time"),
			trace.Count(p.Conversations, "conversation"), typical.Source)
		err = st.Update(ctx, func(tx *store.Tx) error {
			waiting, err := change.List(ctx, tx,
				change.Filter{Agent: p.Agent, Status: trace.ChangeProposed, Author: typical.Source})
			if err != nil || len(waiting) >= maxWaiting {
				return err
			}
			c, isNew, err := offer(ctx, tx, typical, typical.Source, why, signals...)
			if isNew {
				proposed = append(proposed, c)
			}
			return err
		})
		if err != nil {
			return proposed, err
		}
	}
	return proposed, err
}

// typicalRemedy returns the signal whose remedy has the most words in common with the others'.
// One for a decisive step comes before any other.
func typicalRemedy(signals []trace.Signal) (typical trace.Signal, found bool) {
	uses := map[string]int{}
	for _, s := range signals {
		for _, word := range trace.Keywords(s.Detail.Remedy.Said) {
			uses[word]++
		}
	}
	best := 0.0
	for _, s := range signals {
		words, score := trace.Keywords(s.Detail.Remedy.Said), 0.0
		for _, word := range words {
			score += float64(uses[word]) / float64(len(words)*len(signals))
		}
		if s.Detail.Decisive {
			score++
		}
		if s.Detail.Remedy.Said != "" && s.Source != trace.SourceCritic && (!found || score > best) {
			typical, best, found = s, score, true
		}
	}
	return typical, found
}

// offer proposes a signal's remedy as a rule, unless the agent has one, or was spared one, that says the same.
func offer(ctx context.Context, tx *store.Tx, s trace.Signal, author, why string, evidence ...trace.Signal) (
	c trace.Change, isNew bool, err error) {
	text := s.Detail.Remedy.Said
	rules, err := change.List(ctx, tx, change.Filter{Agent: s.Agent, Kind: trace.ChangeRule})
	repeats := func(r trace.Change) bool { return r.Text == text || consult.Repeats(r.Text, text) }
	if err != nil || trace.OneLine(text) == "" || slices.ContainsFunc(rules, repeats) {
		return c, false, err
	}
	c, isNew, err = change.Propose(ctx, tx, trace.Change{ID: trace.ShortID("c", s.Agent, "remedy", text), Agent: s.Agent,
		PatternID: s.PatternID, Text: text, Author: author, Rationale: why}, sources(evidence)...)
	if s.PatternID == "" {
		err = errors.Join(err, change.Answers(ctx, tx, c.ID, s.ID))
	}
	return c, isNew, err
}
