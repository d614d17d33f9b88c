package review

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// shownCauses is how many known causes a model may choose from.
	shownCauses = 40
	maxCause    = 160
)

// Cause is why an agent went wrong, in words that fit every conversation in which it did. It is a pattern.
type Cause struct{ Kind, Key, Title string }

// Causes is those that models have named for an agent. Each call is shown them, so that it names no cause twice.
type Causes []Cause

// LoadCauses returns the causes that are on trial, the commonest, and those that have no pattern yet.
// They come in the order in which they were found, so that a provider's cache holds as the list grows.
func LoadCauses(ctx context.Context, q store.Querier, agent string) (Causes, error) {
	causes, err := store.All(ctx, q, func(c *Cause) []any { return []any{&c.Kind, &c.Key, &c.Title} }, `
		SELECT kind, cause, title FROM (
			SELECT * FROM pattern p WHERE agent = ? AND signals > 0 AND cause GLOB ? || '/*'
			ORDER BY EXISTS (SELECT 1 FROM change WHERE pattern_id = p.id AND status = 'applied') DESC,
				conversations DESC, last_seen DESC LIMIT ?)
		ORDER BY first_seen, id`, agent, trace.CauseJudged, shownCauses)
	fresh, freshErr := store.Pick(ctx, q, store.Signals, `SELECT id FROM signal
		WHERE pattern_id = '' AND agent = ? AND source IN (?, ?) ORDER BY seq LIMIT 1000`,
		agent, trace.SourceCritic, trace.SourceReviewer)
	for _, s := range fresh {
		c := Cause{s.Kind, s.Detail.Cause, s.Detail.Summary}
		known := slices.ContainsFunc(causes, func(k Cause) bool { return k.Key == c.Key })
		if strings.HasPrefix(c.Key, trace.CauseJudged+"/") && !known && len(causes) < 2*shownCauses {
			causes = append(causes, c)
		}
	}
	return causes, errors.Join(err, freshErr)
}

// Titles is what a model is shown.
func (cs Causes) Titles() []string {
	titles := make([]string, len(cs))
	for i, c := range cs {
		titles[i] = c.Title
	}
	return titles
}

// Name returns the known cause that a model's sentence repeats, whatever kind it gave, or else adds a new one.
func (cs *Causes) Name(ctx context.Context, env consult.Env, agent string, f Failure, sentence string) (Cause, error) {
	title := cmp.Or(strings.TrimRight(env.General(sentence, maxCause), ". "), strings.TrimSuffix(f.Description, "."))
	words := trace.Words(title)
	if i := slices.IndexFunc(*cs, func(c Cause) bool { return slices.Equal(trace.Words(c.Title), words) }); i >= 0 {
		return (*cs)[i], nil
	}
	nearest, err := env.Alike(ctx, agent, []string{title}, cs.Titles())
	if err != nil {
		return Cause{}, err
	}
	if i := nearest[0]; i >= 0 && !consult.Opposed(title, (*cs)[i].Title) {
		return (*cs)[i], nil
	}
	c := Cause{f.Kind, trace.CauseJudged + "/" + trace.HashID(words...)[:12], title}
	*cs = append(*cs, c)
	return c, nil
}

// Signal returns the signal for a cause at a place. Signals of one cause make one pattern, whoever raised them.
func (c Cause) Signal(source string, severity trace.Severity, at consult.Place, quote, issue string) trace.Signal {
	call := at.Call
	return trace.Signal{ID: trace.SignalID(source, c.Kind, call.ID, at.ToolCallID, c.Key, trace.OneLine(quote)),
		Agent: call.Agent, ConversationID: call.ConversationID, TurnID: call.TurnID, CallID: call.ID,
		ToolCallID: at.ToolCallID, At: call.StartedAt, Source: source, Kind: c.Kind, Severity: severity,
		Evidence: trace.Clip(quote, 1000) + whyMark + issue, Detail: trace.Detail{Cause: c.Key, Summary: c.Title}}
}

// whyMark divides a signal's evidence into the quote and the model's reason.
const whyMark = "\nWhy: "
