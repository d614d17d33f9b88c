package app

import (
	"context"
	"time"

	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/fleet"
	"whet/internal/llm"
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
func (a *App) Totals(ctx context.Context, agent string) (Totals, error) {
	t, err := store.One(ctx, a.Store, func(t *Totals) []any {
		return []any{&t.Waiting, &t.Patterns, &t.Regressed, &t.Trials, &t.Effective, &t.Reverted}
	}, `SELECT (SELECT count(*) FROM change WHERE status = 'proposed' AND ?1 IN ('', agent)),
		count(*), ifnull(sum(status = 'regressed'), 0),
		(SELECT count(*) FROM trial WHERE open AND ?1 IN ('', agent)),
		(SELECT count(*) FROM trial WHERE verdict = 'effective' AND decided_at > ?2 AND ?1 IN ('', agent)),
		(SELECT count(*) FROM trial WHERE verdict = 'harmful' AND decided_at > ?2 AND ?1 IN ('', agent))
		FROM pattern WHERE `+unresolved+` AND signals > 0 AND ?1 IN ('', agent)`, agent, time.Now().Add(-7*day).UnixMilli())
	if err == nil {
		t.Agents, err = a.Env(nil).Agents(ctx)
	}
	return t, err
}

// Spend is Whet's own model calls against their budget.
type Spend struct {
	llm.Spent
	Budget config.Budget
	// Unpriced counts this month's calls whose cost is unknown, and which MonthUSD holds at their worst case.
	Unpriced int
}

// Spend reads the ledger.
func (a *App) Spend(ctx context.Context) (s Spend, err error) {
	var r reads
	s.Budget = a.Config().Budget
	into(&r, &s.Spent)(llm.SpentBy(ctx, a.Store, time.Now()))
	into(&r, &s.Unpriced)(store.Value[int](ctx, a.Store, "SELECT count(*) FROM ledger WHERE at >= unixepoch('now', 'start of month') * 1000 AND cost_usd IS NULL"))
	return s, r.err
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
func (a *App) Overview(ctx context.Context, agent string, length time.Duration, page int) (o Overview, err error) {
	var (
		r     reads
		names []string
	)
	into(&r, &names)(a.agentsNamed(ctx, agent))
	into(&r, &names)(store.Column[string](ctx, a.Store, `SELECT value FROM json_each(?)
		ORDER BY (SELECT max(ended_at) FROM conversation WHERE agent = value) / 86400000 DESC, (SELECT max(score) FROM pattern WHERE agent = value) DESC, value`, store.List(names)))
	into(&r, &o.Page)(expand(pageOf(names, page, 6), func(name string) (AgentOverview, error) { return a.agentOverview(ctx, name, length) }))
	into(&r, &o.Spend)(a.Spend(ctx))
	into(&r, &o.Losses)(store.Losses(ctx, a.Store))
	into(&r, &o.Sampled)(fleet.IsControl(ctx, a.Store))
	if a.Config().Webhook != nil {
		into(&r, &o.WebhookFailure)(webhook.Failure(ctx, a.Store))
	}
	return o, r.err
}

func (a *App) agentOverview(ctx context.Context, name string, length time.Duration) (AgentOverview, error) {
	w, err := a.window(ctx, name, length)
	o, r := AgentOverview{Name: name}, reads{err}
	var (
		latest []trace.Conversation
		top    []trace.Pattern
		trials Page[TrialOf]
	)
	into(&r, &o.Totals)(a.Totals(ctx, name))
	into(&r, &o.Failures)(a.failures(ctx, name, w))
	into(&r, &latest)(store.Conversations(ctx, a.Store, "WHERE agent = ? ORDER BY ended_at DESC LIMIT 1", name))
	if len(latest) > 0 {
		o.Latest, o.Untimed = latest[0].EndedAt, latest[0].Untimed
	}
	into(&r, &top)(store.Patterns(ctx, a.Store, "agent = ? AND status IN ('open', 'regressed', 'addressed') AND severity <> 'info' ORDER BY score DESC, id LIMIT 4", name))
	o.Patterns = make([]RankedPattern, len(top))
	for i, p := range top {
		into(&r, &o.Patterns[i])(a.ranked(ctx, p, w))
	}
	into(&r, &o.Waiting)(change.List(ctx, a.Store, "WHERE agent = ? AND status = 'proposed' ORDER BY change.rowid LIMIT 3", name))
	into(&r, &o.Applied)(a.appliedSince(ctx, name, w.From))
	into(&r, &trials)(a.trials(ctx, name, "", 1, 4))
	o.Trials = trials.Items
	return o, r.err
}

// appliedSince dates each change by its first version, since a revert overwrites its own date.
func (a *App) appliedSince(ctx context.Context, agent string, since time.Time) ([]trace.Change, error) {
	return store.All(ctx, a.Store, func(c *trace.Change) []any {
		return []any{&c.ID, &c.Kind, &c.Status, &c.PatternID, &c.Text, store.Time(&c.DecidedAt)}
	}, `SELECT id, kind, status, pattern_id, text, v.created_at
		FROM (SELECT change_id, min(number) AS first FROM version_entry WHERE agent = ?1 GROUP BY change_id)
		JOIN version v ON v.agent = ?1 AND number = first JOIN change ON id = change_id WHERE v.created_at >= ?2 ORDER BY first DESC LIMIT 30`, agent, since.UnixMilli())
}

// TrialOf is a trial with its change.
type TrialOf struct {
	*trial.Trial
	Change  trace.Change
	Pattern string // the title
}

// Trials lists trials, the running ones first. agent may be "", and state is "", "running" or a verdict.
func (a *App) Trials(ctx context.Context, agent, state string, page int) (Page[TrialOf], error) {
	return a.trials(ctx, agent, state, page, 20)
}

func (a *App) trials(ctx context.Context, agent, state string, page, size int) (Page[TrialOf], error) {
	found, err := trial.List(ctx, a.Store, `WHERE ?1 IN ('', agent) AND (?2 IN ('', verdict) OR ?2 = 'running' AND open)
		ORDER BY open DESC, decided_at DESC, first_version DESC, change_id LIMIT ?3`, agent, state, through(page, size))
	if err != nil {
		return Page[TrialOf]{}, err
	}
	return expand(pageOf(found, page, size), func(t trial.Trial) (TrialOf, error) {
		of, r := TrialOf{Trial: &t}, reads{}
		into(&r, &of.Change)(change.Get(ctx, a.Store, t.ChangeID))
		into(&r, &of.Pattern)(store.Value[string](ctx, a.Store, "SELECT ifnull(max(title), '') FROM pattern WHERE id = ?", of.Change.PatternID))
		return of, r.err
	})
}

// Inbox lists the changes that have a status: the waiting by their pattern's rank, and others the latest first. agent may be "".
func (a *App) Inbox(ctx context.Context, agent string, status trace.ChangeStatus, page int) (Page[ChangeDetail], error) {
	const size = 15
	ids, err := store.Column[string](ctx, a.Store, `SELECT id FROM change WHERE status = ? AND ? IN ('', agent)
		ORDER BY decided_at DESC, (SELECT score FROM pattern WHERE id = pattern_id) DESC, rowid LIMIT ?`, string(status), agent, through(page, size))
	if err != nil {
		return Page[ChangeDetail]{}, err
	}
	return expand(pageOf(ids, page, size), func(id string) (ChangeDetail, error) {
		d, err := a.Change(ctx, id, 0)
		if err == nil && d.Pattern != nil { // a cheaper pick than store.Evidence, which would take most of the page's time
			d.Evidence, err = store.Signals(ctx, a.Store, `WHERE id IN (SELECT min(id) FROM (SELECT id, conversation_id, at FROM signal WHERE pattern_id = ? ORDER BY at DESC LIMIT 50)
				GROUP BY conversation_id ORDER BY max(at) DESC LIMIT 3) ORDER BY at DESC, id`, d.Pattern.ID)
		}
		return d, err
	})
}
