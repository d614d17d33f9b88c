package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
)

// unresolved is true of a pattern that still wants a remedy.
const unresolved = "status IN ('open', 'regressed') AND severity <> 'info'"

// RankedPattern is a pattern in a list.
type RankedPattern struct {
	trace.Pattern
	Trend Series
	// New means that it is open, and was first seen within a week.
	New bool
}

func (q Reader) ranked(ctx context.Context, p trace.Pattern, w Window) (RankedPattern, error) {
	trend, err := q.trend(ctx, p.ID, w)
	return RankedPattern{p, trend, p.Status == trace.PatternOpen && time.Since(p.FirstSeen) < 7*day}, err
}

// PatternFilter picks patterns.
// Empty fields pick all, but an empty Status leaves out the resolved, the muted and mere information.
type PatternFilter struct {
	Agent, Severity, Text string
	Status                string // a status, or "all"
	Sort                  string // "last_seen", "first_seen" or "signals"; the default is by rank
}

// RankedPatterns lists patterns with their trends.
func (q Reader) RankedPatterns(ctx context.Context, f PatternFilter, page int) (Page[RankedPattern], error) {
	const size = 30
	found, err := store.Pick(ctx, q.Store, store.Patterns, `SELECT id FROM pattern
		WHERE signals > 0 AND ?1 IN ('', agent) AND ?2 IN ('', severity)
			AND instr(lower(title || ' ' || kind), lower(?3))
		AND (?4 IN ('all', status) OR ?4 = '' AND status NOT IN ('resolved', 'muted')
			AND (severity <> 'info' OR ?2 = 'info'))
		ORDER BY CASE ?5 WHEN 'last_seen' THEN last_seen WHEN 'first_seen' THEN first_seen WHEN 'signals' THEN signals
			ELSE status = 'regressed' END DESC,
		score DESC, id LIMIT ?6`, f.Agent, f.Severity, f.Text, f.Status, f.Sort, through(page, size))
	if err != nil {
		return Page[RankedPattern]{}, err
	}
	windows := map[string]Window{}
	return expand(pageOf(found, page, size), func(p trace.Pattern) (_ RankedPattern, err error) {
		if _, ok := windows[p.Agent]; !ok {
			if windows[p.Agent], err = q.window(ctx, p.Agent, Recent); err != nil {
				return RankedPattern{}, err
			}
		}
		return q.ranked(ctx, p, windows[p.Agent])
	})
}

// PatternStory is all that is known of a pattern.
type PatternStory struct {
	PatternDetail
	Ranked  RankedPattern
	Harm    Harm
	Advice  string
	Tried   []ChangeDetail
	Applied []trace.Change // as in AgentOverview
	// Wordings are the commonest among its latest signals. Joined counts the patterns that were merged into it.
	Wordings []Wording
	Joined   int
	// Before and After are the patterns that tend to come earlier and later in the same conversations.
	Before, After []Neighbour
}

// Wording is one way in which a pattern's signals put it.
type Wording struct {
	Text  string
	Count int
}

// Neighbour is a pattern that the cause graph links to another.
type Neighbour struct {
	pattern.Node
	pattern.Link
}

// sampledEvidence is how many signals it takes to tell how a pattern is worded.
const sampledEvidence = 60

// PatternStory describes a pattern.
func (q Reader) PatternStory(ctx context.Context, id string) (s PatternStory, err error) {
	if s.PatternDetail, err = q.Pattern(ctx, id, sampledEvidence); err != nil {
		return s, err
	}
	w, err := q.window(ctx, s.Agent, Recent)
	r := reads{err}
	s.Advice = Advice(s.Pattern)
	s.Wordings = wordingsOf(s.Evidence)
	s.Evidence = s.Evidence[:min(len(s.Evidence), 8)]
	into(&r, &s.Ranked)(q.ranked(ctx, s.Pattern, w))
	into(&r, &s.Harm)(q.Harm(ctx, s.ID))
	into(&r, &s.Joined)(store.Value[int](ctx, q.Store,
		"SELECT count(*) FROM pattern WHERE agent = ? AND merged_into = ?", s.Agent, s.ID))
	into(&r, &s.Applied)(q.appliedSince(ctx, s.Agent, w.From))
	s.Applied = slices.DeleteFunc(s.Applied, func(c trace.Change) bool { return c.PatternID != s.ID })
	s.Tried = make([]ChangeDetail, len(s.Changes))
	for i, c := range s.Changes {
		into(&r, &s.Tried[i])(q.Change(ctx, c.ID, 0))
	}
	var clusters []pattern.Cluster
	into(&r, &clusters)(q.CauseGraph(ctx, s.Agent))
	s.Before, s.After = neighbours(clusters, s.ID)
	return s, r.err
}

func neighbours(clusters []pattern.Cluster, id string) (before, after []Neighbour) {
	for _, c := range clusters {
		for _, l := range c.Links {
			for _, n := range c.Patterns {
				if l.To == id && l.From == n.ID {
					before = append(before, Neighbour{n, l})
				} else if l.From == id && l.To == n.ID {
					after = append(after, Neighbour{n, l})
				}
			}
		}
	}
	return before, after
}

func wordingsOf(signals []trace.Signal) (all []Wording) {
	for _, s := range signals {
		text := trace.OneLine(cmp.Or(s.Detail.Summary, s.Evidence))
		i := slices.IndexFunc(all, func(w Wording) bool { return w.Text == text })
		if i < 0 {
			i = len(all)
			all = append(all, Wording{Text: text})
		}
		all[i].Count++
	}
	slices.SortStableFunc(all, func(x, y Wording) int { return y.Count - x.Count })
	return all[:min(len(all), 5)]
}
