package pattern

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"whet/internal/pattern/mine"
	"whet/internal/store"
	"whet/internal/trace"
)

// telling is how many constant words make an error mean the same whichever tool says it.
const telling = 3

// Wording is what grouping knows of a signal.
type Wording struct {
	// Family is what signals must share to be compared: their kind, and any cause, subject or HTTP status.
	Family string `json:"family"`
	// Shape is the summary without its variable parts. A signal that has a cause needs none.
	Shape string `json:"shape,omitempty"`
}

var httpStatus = regexp.MustCompile(`(?i)\b(?:status|code|http)\W{1,3}([45]\d\d)\b`)

func summary(s trace.Signal) string {
	return cmp.Or(s.Detail.Summary, trace.Clip(trace.OneLine(s.Evidence), 300))
}

func wordingOf(s trace.Signal) Wording {
	if s.Detail.Cause != "" {
		return Wording{Family: s.Kind + "/cause/" + s.Detail.Cause}
	}
	text := summary(s)
	w := Wording{Family: s.Kind + "/", Shape: strings.ToLower(mine.Shape(text))}
	if s.Kind != trace.KindToolError || mine.Constants(w.Shape) < telling {
		w.Family += "of/" + s.Detail.Subject
	}
	if status := httpStatus.FindStringSubmatch(text); status != nil {
		w.Family += "/" + status[1]
	}
	return w
}

func (w Wording) key(agent string) string { return trace.HashID(agent, w.Family, w.Shape) }

func (w Wording) size() int { return len(strings.Fields(w.Shape)) }

// Matcher recognises a pattern's signals as the pattern stood when it was frozen. It needs no store, and encodes as JSON.
type Matcher struct {
	Kind  string `json:"kind"`
	Cause string `json:"cause,omitempty"`
	// Subjects are the tools that the pattern concerns.
	Subjects  []string  `json:"subjects,omitempty"`
	Templates []Wording `json:"templates"`
	// WholeKind means that every signal of the kind belongs to it, however it is worded.
	WholeKind bool `json:"whole_kind,omitempty"`
}

// Freeze returns a pattern's Matcher, which later grouping does not change.
func Freeze(ctx context.Context, q store.Querier, patternID string) (Matcher, error) {
	p, err := store.Pattern(ctx, q, patternID)
	if err != nil {
		return Matcher{}, err
	}
	m := Matcher{Kind: p.Kind, Cause: p.Cause}
	m.Templates, err = store.All(ctx, q, func(w *Wording) []any { return []any{&w.Family, &w.Shape} },
		"SELECT DISTINCT family, template FROM pattern_key WHERE pattern_id = ? ORDER BY 1, 2", p.ID)
	if err != nil {
		return m, err
	}
	signals, err := latest(ctx, q, p.ID)
	// An evaluator words each finding afresh. Where its own name for them leads to this pattern alone, that is surer.
	if err == nil && len(signals) > 0 && signals[0].Reader() == trace.ByEvaluator &&
		p.Kind != trace.KindReported && p.Kind != trace.KindFeedback {
		m.WholeKind, err = store.Value[bool](ctx, q,
			"SELECT count(*) = 1 FROM pattern WHERE agent = ? AND kind = ? AND signals > 0", p.Agent, p.Kind)
	}
	if err == nil {
		m.Subjects, err = store.Column[string](ctx, q, "SELECT DISTINCT name FROM tool_call WHERE id IN (SELECT value FROM json_each(?)) ORDER BY 1",
			store.List(distinct(signals, func(s trace.Signal) string { return s.ToolCallID })))
	}
	return m, err
}

// Matches reports whether s belongs to the frozen pattern.
func (m Matcher) Matches(s trace.Signal) bool {
	if s.Kind == m.Kind && (m.WholeKind || m.Cause == trace.CauseJudged && s.Reader() == trace.ByModel) {
		return true
	}
	w := wordingOf(s)
	return slices.ContainsFunc(m.Templates, func(t Wording) bool { return t.Family == w.Family && mine.Covers(t.Shape, w.Shape) })
}

// sampleSize is how many of a pattern's latest signals stand for it.
const sampleSize = 200

func latest(ctx context.Context, q store.Querier, patternID string) ([]trace.Signal, error) {
	return store.Signals(ctx, q, store.SignalFilter{PatternID: patternID, Order: store.Latest, Limit: sampleSize})
}

// distinct returns the values of a field of the signals, sorted, without the empty one.
func distinct(signals []trace.Signal, field func(trace.Signal) string) []string {
	var values []string
	for _, s := range signals {
		if value := field(s); value != "" {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}
