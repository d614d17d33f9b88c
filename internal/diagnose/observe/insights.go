package observe

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"whet/internal/store"
	"whet/internal/trace"
)

func insights(ctx context.Context, q store.Querier, runs []run, o Options) ([]note, error) {
	notes := trends(runs)
	patterns, err := store.Pick(ctx, q, store.Patterns, `SELECT id FROM pattern
		WHERE signals > 0 AND agent = ? AND severity <> 'info' AND conversations > 1 AND status <> 'muted'
			AND NOT (? AND status = 'addressed')
		AND (status = 'resolved' OR last_seen >= ?) ORDER BY score DESC, id LIMIT 10`,
		o.Agent, o.Blind, runs[len(runs)-1].start.UnixMilli())
	if err != nil {
		return nil, err
	}
	for _, p := range patterns {
		if p.Status != trace.PatternResolved {
			verb := "Recurs"
			if p.Status == trace.PatternRegressed {
				verb = "Is back"
			}
			notes = append(notes, note{priority: high, text: fmt.Sprintf("%s, in %s: %s", verb, trace.Count(p.Conversations, "conversation"), quote(p.Title))})
		}
		worked, err := whatWorked(ctx, q, p)
		if err != nil {
			return nil, err
		}
		if worked != "" {
			notes = append(notes, note{priority: medium, text: fmt.Sprintf("What worked against %s: %s", quote(trace.Clip(p.Title, 60)), worked)})
		}
	}
	return notes, nil
}

// whatWorked names the change that resolved a pattern, or else how the agent most often recovered from it.
func whatWorked(ctx context.Context, q store.Querier, p trace.Pattern) (string, error) {
	if p.Status == trace.PatternResolved {
		kinds, err := store.Column[string](ctx, q, "SELECT 'the ' || kind || ' ' || id FROM change WHERE pattern_id = ? AND status = 'applied'", p.ID)
		return strings.Join(kinds, " and "), err
	}
	signals, err := store.Evidence(ctx, q, p.ID, 20)
	counts, best := map[string]int{}, ""
	for _, s := range signals {
		var how string
		switch r := s.Detail.Remedy; {
		case r.Instead != "":
			how = "using " + quote(r.Instead)
		case len(r.Formats) > 0:
			how = "giving " + quote(strings.Join(r.Formats, ", "))
		case len(r.Fields) > 0:
			how = "changing " + quote(strings.Join(r.Fields, ", "))
		case len(r.Via) > 0:
			how = "first calling " + quote(r.Via[0])
		default:
			continue
		}
		counts[how]++
		if counts[how] > counts[best] {
			best = how
		}
	}
	return best, err
}

// trends compares the later half of the runs with the earlier, by medians, so that one odd run makes no trend.
func trends(runs []run) []note {
	if len(runs) < 2 {
		return nil
	}
	var notes []note
	for _, m := range []struct {
		name      string
		measure   func(run) float64
		mayBeZero bool // for the others, 0 means that the log does not say
	}{
		{"Tokens per run", func(r run) float64 { return r.tokens }, false},
		{"Tokens per call", func(r run) float64 { return r.tokens / max(r.calls, 1) }, false},
		{"Tool calls per run", func(r run) float64 { return r.toolCalls }, false},
		{"Failures per run", func(r run) float64 { return r.failures }, true},
		{"Seconds per run", func(r run) float64 { return r.end.Sub(r.start).Seconds() }, false},
	} {
		is, was := median(runs[:len(runs)/2], m.measure), median(runs[len(runs)/2:], m.measure)
		if math.Abs(is-was) < max(1, was/4) || min(is, was) <= 0 && !m.mayBeZero {
			continue
		}
		n, verb := note{priority: medium}, "rose"
		if is < was {
			n.priority, verb = low, "fell"
		}
		n.text = fmt.Sprintf("%s %s from %s to %s.", m.name, verb, trace.Number(int(math.Round(was))), trace.Number(int(math.Round(is))))
		notes = append(notes, n)
	}
	return notes
}

func median(runs []run, measure func(run) float64) float64 {
	values := make([]float64, len(runs))
	for i, r := range runs {
		values[i] = measure(r)
	}
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}
