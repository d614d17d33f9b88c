package query

import (
	"context"
	"time"

	"whet/internal/change"
	"whet/internal/diagnose/outcome"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/webhook"
)

// Totals is what a workspace holds, for finding one's way.
type Totals struct {
	Agents                         []string
	Waiting, Patterns, Trials      int
	Regressed, Effective, Reverted int
}

// Totals counts for one agent, or for all with "". Effective and Reverted count the verdicts of the last week.
func (q Reader) Totals(ctx context.Context, agent string) (Totals, error) {
	t, err := store.One(ctx, q.Store, func(t *Totals) []any {
		return []any{&t.Waiting, &t.Patterns, &t.Regressed, &t.Trials, &t.Effective, &t.Reverted}
	}, `SELECT (SELECT count(*) FROM change WHERE status = 'proposed' AND ?1 IN ('', agent)),
		count(*), ifnull(sum(status = 'regressed'), 0),
		(SELECT count(*) FROM trial WHERE open AND ?1 IN ('', agent)),
		(SELECT count(*) FROM trial WHERE verdict = 'effective' AND decided_at > ?2 AND ?1 IN ('', agent)),
		(SELECT count(*) FROM trial WHERE verdict = 'harmful' AND decided_at > ?2 AND ?1 IN ('', agent))
		FROM pattern WHERE `+unresolved+` AND signals > 0 AND ?1 IN ('', agent)`, agent,
		time.Now().Add(-7*day).UnixMilli())
	if err == nil {
		t.Agents, err = q.Agents(ctx)
	}
	return t, err
}

// Overview is the state of every agent.
type Overview struct {
	Page[AgentOverview]
	Spend          Spend
	Losses         []store.Loss
	WebhookFailure string
	// Sampled means that this is a fleet's control node, which sees few healthy conversations.
	Sampled bool
}

// AgentOverview is how one agent is doing.
type AgentOverview struct {
	Name     string
	Totals   Totals
	Outcomes outcome.Summary
	Failures Series
	Latest   time.Time
	// Untimed means that its latest log has no times.
	Untimed  bool
	Patterns []RankedPattern
	Waiting  []trace.Change
	// Applied holds the changes that were applied within the window or since, each with that time as DecidedAt.
	Applied []trace.Change
	Trials  []TrialOf
}

// Overview describes the agents, the busiest of late first, over their last stretch of a length. agent may be "".
func (q Reader) Overview(ctx context.Context, agent string, length time.Duration, page int) (o Overview, err error) {
	var (
		r     reads
		names []string
	)
	into(&r, &names)(q.AgentsNamed(ctx, agent))
	into(&r, &names)(store.Column[string](ctx, q.Store, `SELECT value FROM json_each(?)
		ORDER BY (SELECT max(ended_at) FROM conversation WHERE agent = value) / 86400000 DESC,
			(SELECT max(score) FROM pattern WHERE agent = value) DESC, value`, store.List(names)))
	const size = 6
	into(&r, &o.Page)(expand(pageOf(names, page, size), func(name string) (AgentOverview, error) {
		return q.agentOverview(ctx, name, length)
	}))
	into(&r, &o.Spend)(q.Spend(ctx))
	into(&r, &o.Losses)(store.Losses(ctx, q.Store))
	into(&r, &o.Sampled)(trial.IsSample(ctx, q.Store))
	if q.Config.Webhook != nil {
		into(&r, &o.WebhookFailure)(webhook.Failure(ctx, q.Store))
	}
	return o, r.err
}

func (q Reader) agentOverview(ctx context.Context, name string, length time.Duration) (AgentOverview, error) {
	w, err := q.window(ctx, name, length)
	o, r := AgentOverview{Name: name}, reads{err}
	var (
		latest []trace.Conversation
		top    []trace.Pattern
		trials Page[TrialOf]
	)
	into(&r, &o.Totals)(q.Totals(ctx, name))
	into(&r, &o.Outcomes)(outcome.Summarise(ctx, q.Store, name, w.From))
	into(&r, &o.Failures)(q.failures(ctx, name, w))
	into(&r, &latest)(store.Conversations(ctx, q.Store,
		store.ConversationFilter{Agent: name, Order: store.Latest, Limit: 1}))
	if len(latest) > 0 {
		o.Latest, o.Untimed = latest[0].EndedAt, latest[0].Untimed
	}
	into(&r, &top)(store.Pick(ctx, q.Store, store.Patterns, `SELECT id FROM pattern
		WHERE signals > 0 AND agent = ? AND status IN ('open', 'regressed', 'addressed') AND severity <> 'info'
			AND id NOT IN (SELECT value FROM json_each(?))
		ORDER BY score DESC, id LIMIT 4`, name, store.List(o.Outcomes.PatternIDs())))
	o.Patterns = make([]RankedPattern, len(top))
	for i, p := range top {
		into(&r, &o.Patterns[i])(q.ranked(ctx, p, w))
	}
	into(&r, &o.Waiting)(change.List(ctx, q.Store,
		change.Filter{Agent: name, Status: trace.ChangeProposed, Limit: 3}))
	into(&r, &o.Applied)(q.appliedSince(ctx, name, w.From))
	into(&r, &trials)(q.trials(ctx, name, "", 1, 4))
	o.Trials = trials.Items
	return o, r.err
}

// appliedSince dates each change by its first version, since a revert overwrites its own date.
func (q Reader) appliedSince(ctx context.Context, agent string, since time.Time) ([]trace.Change, error) {
	return store.All(ctx, q.Store, func(c *trace.Change) []any {
		return []any{&c.ID, &c.Kind, &c.Status, &c.PatternID, &c.Text, store.Time(&c.DecidedAt)}
	}, `SELECT id, kind, status, pattern_id, text, v.created_at
		FROM (SELECT change_id, min(number) AS first FROM version_entry WHERE agent = ?1 GROUP BY change_id)
		JOIN version v ON v.agent = ?1 AND number = first JOIN change ON id = change_id
		WHERE v.created_at >= ?2 ORDER BY first DESC LIMIT 30`, agent, since.UnixMilli())
}
