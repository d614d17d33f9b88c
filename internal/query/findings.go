package query

import (
	"context"
	"slices"
	"time"

	"whet/internal/change"
	"whet/internal/detect"
	"whet/internal/diagnose/outcome"
	"whet/internal/diagnose/scan"
	"whet/internal/pattern"
	"whet/internal/prove/eval"
	"whet/internal/store"
	"whet/internal/trace"
)

// Detector is a detector as it is set for one agent.
type Detector struct {
	Name       string             `json:"name"`
	Doc        string             `json:"doc"`
	On         bool               `json:"on"`
	Thresholds map[string]float64 `json:"thresholds,omitempty"`
}

// Detectors lists the detectors with an agent's settings, or with the defaults for "".
func (q Reader) Detectors(agent string) []Detector {
	var all []Detector
	for _, d := range detect.Detectors {
		thresholds, on := d.For(q.Config.Agent(agent))
		all = append(all, Detector{d.Name, d.Doc, on, thresholds})
	}
	return all
}

// Diagnosis says how far the patterns are behind what has been captured.
type Diagnosis struct {
	// Behind means that something is stored that no cycle has read.
	Behind bool
	// Serving means that a server runs, and will read it unasked.
	Serving bool
}

// Diagnosis compares the cursors of the stages that detect and group with what is stored.
func (q Reader) Diagnosis(ctx context.Context) (Diagnosis, error) {
	tables := map[string]string{scan.Cursor: "conversation", scan.EventCursor: "event", pattern.Cursor: "signal"}
	for cursor, table := range tables {
		read, err := store.Cursor(ctx, q.Store, cursor)
		if err != nil {
			return Diagnosis{}, err
		}
		behind, err := store.Value[bool](ctx, q.Store, "SELECT EXISTS (SELECT 1 FROM "+table+" WHERE seq > ?)", read)
		if err != nil || behind {
			return Diagnosis{Behind: behind, Serving: q.Dir.ServerURL() != ""}, err
		}
	}
	return Diagnosis{}, nil
}

// Findings is what a person should see first after a cycle.
type Findings struct {
	// Outcomes holds the agents that have failed conversations. Their causes are not repeated in Worst.
	Outcomes []outcome.Summary
	// Worst and Waiting are cut short. The counts beside them say by how many.
	Worst        []PatternDetail
	MorePatterns int
	Waiting      []trace.Change
	MoreWaiting  int
	// Evals has what an eval says of those that wait, by their ids.
	Evals map[string]string
	// Ordinary holds the commonest titles of the patterns that are no mistakes, with their Signals.
	Ordinary []trace.Pattern
}

// Findings lists up to limit of the worst open patterns, and of the changes that wait.
func (q Reader) Findings(ctx context.Context, limit int) (f Findings, err error) {
	var (
		r    reads
		open []trace.Pattern
	)
	into(&r, &open)(store.Patterns(ctx, q.Store, store.PatternFilter{AnyAgent: true, Unresolved: true}))
	var agents []string
	into(&r, &agents)(store.Column[string](ctx, q.Store,
		"SELECT agent FROM outcome_scale WHERE lowest < failed_below ORDER BY agent"))
	for _, agent := range agents {
		var s outcome.Summary
		if into(&r, &s)(outcome.Summarise(ctx, q.Store, agent, time.Time{})); s.Failed > 0 {
			f.Outcomes = append(f.Outcomes, s)
			causes := s.PatternIDs()
			open = slices.DeleteFunc(open, func(p trace.Pattern) bool { return slices.Contains(causes, p.ID) })
		}
	}
	f.Worst = make([]PatternDetail, min(len(open), limit))
	f.MorePatterns = len(open) - len(f.Worst)
	for i := range f.Worst {
		into(&r, &f.Worst[i])(q.Pattern(ctx, open[i].ID, 0))
	}
	into(&r, &f.Waiting)(change.List(ctx, q.Store, change.Filter{AnyAgent: true, Status: trace.ChangeProposed}))
	f.MoreWaiting = max(len(f.Waiting)-limit, 0)
	f.Waiting, f.Evals = f.Waiting[:min(len(f.Waiting), limit)], map[string]string{}
	for _, c := range f.Waiting {
		var e *eval.Eval
		if into(&r, &e)(eval.Of(ctx, q.Store, c)); e != nil {
			f.Evals[c.ID] = e.Standing()
		}
	}
	into(&r, &f.Ordinary)(store.All(ctx, q.Store, func(p *trace.Pattern) []any { return []any{&p.Title, &p.Signals} },
		`SELECT title, sum(signals) FROM pattern WHERE severity = 'info' AND signals > 0 AND status <> 'muted'
		GROUP BY title ORDER BY 2 DESC LIMIT 4`))
	return f, r.err
}
