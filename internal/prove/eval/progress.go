package eval

import (
	"context"
	"fmt"
	"strings"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

// Progress is how far an eval is.
type Progress struct {
	Done, Total, Errors int
	// Left is the time to go, and Estimate what all of the runs will take, both going by those so far.
	Left     time.Duration
	Estimate Estimate
}

// Estimate is what some runs are likely to take. A nil figure is unknown.
type Estimate struct{ Tokens, CostUSD *float64 }

func (s *session) progress() Progress {
	p := Progress{Done: len(s.done), Total: len(s.slots)}
	p.Left = time.Since(s.started) / time.Duration(max(p.Done-s.resumed, 1)) * time.Duration(p.Total-p.Done)
	scale := func(sum **float64, value float64) {
		if *sum == nil {
			*sum = new(0.0)
		}
		**sum += value * float64(p.Total) / float64(p.Done)
	}
	for _, r := range s.done {
		p.Errors += int(crashed(r))
		if r.Tokens != nil {
			scale(&p.Estimate.Tokens, float64(*r.Tokens))
		}
		if r.CostUSD != nil {
			scale(&p.Estimate.CostUSD, *r.CostUSD)
		}
	}
	return p
}

// String is a progress bar.
func (p Progress) String() string {
	const width = 20
	filled := width * p.Done / max(p.Total, 1)
	text := fmt.Sprintf("[%s%s] %d of %s, %s left", strings.Repeat("#", filled), strings.Repeat("-", width-filled),
		p.Done, trace.Count(p.Total, "run"), p.Left.Round(time.Second))
	if p.Errors > 0 {
		text += ", " + trace.Count(p.Errors, "error")
	}
	if p.Estimate != (Estimate{}) {
		text += "; in all " + p.Estimate.String()
	}
	return text
}

func (e Estimate) String() string {
	switch {
	case e.Tokens == nil:
		return "an unknown cost"
	case e.CostUSD == nil:
		return "about " + trace.Count(int64(*e.Tokens), "token") + ", at an unknown price"
	}
	return fmt.Sprintf("about %s and $%.2f", trace.Count(int64(*e.Tokens), "token"), *e.CostUSD)
}

// Forecast estimates what so many runs will take, from an agent's latest conversations: its evals', if it has any.
func Forecast(ctx context.Context, q store.Querier, agent string, runs int) (Estimate, error) {
	return store.One(ctx, q, func(e *Estimate) []any { return []any{&e.Tokens, &e.CostUSD} }, `
		WITH latest AS (SELECT id, source FROM conversation WHERE agent = ?1 ORDER BY ended_at DESC LIMIT 200)
		SELECT avg(tokens) * ?2, iif(count(cost) = count(tokens), avg(cost) * ?2, NULL) FROM (
			SELECT sum(input_tokens + output_tokens) AS tokens, sum(cost_usd) AS cost
			FROM latest c CROSS JOIN turn t ON t.conversation_id = c.id CROSS JOIN call ON turn_id = t.id
			WHERE c.source = ?3 OR NOT EXISTS (SELECT 1 FROM latest WHERE source = ?3) GROUP BY c.id)`,
		agent, runs, trace.SourceEval)
}
