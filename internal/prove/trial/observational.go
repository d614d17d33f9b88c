package trial

import (
	"context"
	"math"
	"time"

	"whet/internal/agent"
	"whet/internal/store"
	"whet/internal/trace"
)

// Occurrences counts how often a pattern had a chance to show, and how often it did.
type Occurrences struct {
	Triggered int `json:"triggered"`
	Failures  int `json:"failures"`
}

// maxOccurrences bounds what an observational trial reads on each side of the change.
const maxOccurrences = 2000

// occurrences reads the turns, or the conversations, between two times in which the trigger
// came up. With given, it leaves out those that a pin kept from the change.
func (d Design) occurrences(ctx context.Context, q store.Querier, c trace.Change, from, to time.Time, given bool, limit int) (Occurrences, error) {
	type place struct{ id, conversationID string }
	const recent = `(SELECT id, started_at FROM conversation WHERE agent = ?1 AND ended_at >= ?2 ORDER BY ended_at DESC LIMIT 20000) c`
	// A pinned conversation had it if it began once the change went to everyone, with a second for servers to notice, or drew its arm.
	const hadChange = ` AND (NOT ?4 OR NOT EXISTS (SELECT 1 FROM pin WHERE conversation_id = c.id)
		OR c.started_at > (SELECT max(created_at) FROM version JOIN version_entry USING (agent, number) WHERE agent = ?1 AND change_id = ?5
			AND number = (SELECT min(number) FROM version_entry WHERE agent = ?1 AND change_id = ?5 AND holdback = 0)) + 1000
		OR (SELECT since FROM trial_entry WHERE change_id = ?5 AND conversation_id = c.id AND arm = 'treated') <= at) ORDER BY at DESC LIMIT ?6`
	// This one names ?7 only so that both queries take the same arguments.
	query := `SELECT c.id, c.id FROM (SELECT id, started_at, started_at AS at FROM ` + recent + `) c WHERE at >= ?2 AND at < ?3 AND ?7 IS NOT NULL` + hadChange
	if d.ByTurn {
		query = `SELECT t.id, c.id FROM ` + recent + ` CROSS JOIN (SELECT id, conversation_id, started_at AS at FROM turn) t ON t.conversation_id = c.id
			WHERE at >= ?2 AND at < ?3
				AND (?7 = '[]' OR EXISTS (SELECT 1 FROM tool_call WHERE turn_id = t.id AND answer IS NOT NULL AND name IN (SELECT value FROM json_each(?7))))` + hadChange
	}
	pinned := given && agent.Pinned(c.Kind)
	places, err := store.All(ctx, q, func(p *place) []any { return []any{&p.id, &p.conversationID} },
		query, c.Agent, from.UnixMilli(), to.UnixMilli(), pinned, c.ID, limit, store.List(d.Tools))
	if err != nil {
		return Occurrences{}, err
	}
	clean := map[string]bool{}
	var conversations []string
	for _, p := range places {
		clean[p.id] = true
		conversations = append(conversations, p.conversationID)
	}
	signals, err := store.Signals(ctx, q, store.SignalFilter{ConversationIDs: conversations})
	o := Occurrences{Triggered: len(places)}
	for _, s := range signals {
		id := s.ConversationID
		if d.ByTurn {
			id = s.TurnID
		}
		if clean[id] && d.Matcher.Matches(s) {
			clean[id] = false
			o.Failures++
		}
	}
	return o, err
}

// Compare judges the record since a change against the record before it. Whatever
// else changed at the same time is credited to the change too, which is why it is labelled observational.
func Compare(before, since Occurrences) Verdict {
	if since.Triggered == 0 {
		return Unexercised
	}
	low, high := before.bounds()
	switch {
	case since.evidence(low, func(step float64) float64 { return low * step }) >= threshold:
		return Effective
	case since.evidence(worthwhile*high, func(step float64) float64 { return 1 - (1-worthwhile*high)*step }) >= threshold:
		return Ineffective
	}
	return Undecided
}

// bounds is Wilson's 80% interval for the rate, since the record before a change is a sample too.
func (o Occurrences) bounds() (low, high float64) {
	const z = 1.2816
	n, k := float64(o.Triggered), float64(o.Failures)
	spread := z * math.Sqrt(k*(n-k)/max(n, 1)+z*z/4)
	return (k + z*z/2 - spread) / (n + z*z), (k + z*z/2 + spread) / (n + z*z)
}

// evidence is the mean likelihood ratio of some other rates against one.
func (o Occurrences) evidence(rate float64, other func(step float64) float64) (mean float64) {
	steps := []float64{0.01, 0.15, 0.35, 0.55, 0.75, 0.9}
	for _, step := range steps {
		if p := other(step); rate > 1e-9 {
			mean += math.Exp(float64(o.Failures)*math.Log(p/rate)+float64(o.Triggered-o.Failures)*math.Log((1-p)/(1-rate))) / float64(len(steps))
		}
	}
	return mean
}
