package app

import (
	"cmp"
	"context"
	"slices"
	"time"

	"whet/internal/change"
	"whet/internal/prove/replay"
	"whet/internal/store"
	"whet/internal/trace"
)

// Happening is one line of the activity feed. One of its pointers is set.
type Happening struct {
	At           time.Time
	Agent        string
	Conversation *ListedConversation
	Signal       *trace.Signal
	Change       *trace.Change
	Sent         *Sent
}

// Sent is a model call of Whet's own.
type Sent struct {
	ID, Agent, Stage, Model string
	At                      time.Time
	Outcome, Error          string
	Usage                   trace.Usage
	CostUSD                 *float64
	// Text is all that left the machine.
	Text string
}

func (a *App) sent(ctx context.Context, rest string, args ...any) ([]Sent, error) {
	return store.All(ctx, a.Store, func(s *Sent) []any {
		return []any{&s.ID, &s.Agent, &s.Stage, &s.Model, store.Time(&s.At), &s.Outcome, &s.Error, &s.Usage.Input, &s.Usage.Output, &s.CostUSD, store.Text(&s.Text)}
	}, `SELECT id, agent, stage, model, at, outcome, error, input_tokens, output_tokens, cost_usd, (SELECT data FROM blobs WHERE hash = sent) FROM ledger `+rest, args...)
}

// Sent reads one entry of the ledger.
func (a *App) Sent(ctx context.Context, id string) (Sent, error) {
	found, err := a.sent(ctx, "WHERE id = ?", id)
	return store.Only(found, err, "model call", id, `whet sql "SELECT id FROM spend"`)
}

// Activity lists what happened, the latest first. agent may be "", and kind is "", "conversations", "signals", "changes" or "sent".
func (a *App) Activity(ctx context.Context, agent, kind string, page int) (Page[Happening], error) {
	const size = 40
	var (
		r             reads
		conversations []ListedConversation
		signals       []trace.Signal
		changes       []trace.Change
		sent          []Sent
		all           []Happening
		limit         = through(page, size)
	)
	wants := func(k string) bool { return kind == "" || kind == k }
	if wants("conversations") {
		into(&r, &conversations)(a.latestConversations(ctx, ConversationFilter{Agent: agent}, limit))
	}
	if wants("signals") {
		into(&r, &signals)(store.Signals(ctx, a.Store, `WHERE id IN (SELECT id FROM (SELECT id, agent, at FROM signal ORDER BY seq DESC LIMIT 2000)
			WHERE ? IN ('', agent) ORDER BY at DESC, id LIMIT ?)`, agent, limit))
	}
	if wants("changes") {
		into(&r, &changes)(change.List(ctx, a.Store, "WHERE ? IN ('', agent) ORDER BY ifnull(decided_at, created_at) DESC, id LIMIT ?", agent, limit))
	}
	if wants("sent") {
		into(&r, &sent)(a.sent(ctx, "WHERE ? IN ('', agent) ORDER BY at DESC LIMIT ?", agent, limit))
	}
	for _, c := range changes {
		all = append(all, Happening{At: cmp.Or(c.DecidedAt, c.CreatedAt), Agent: c.Agent, Change: &c})
	}
	for _, s := range sent {
		all = append(all, Happening{At: s.At, Agent: s.Agent, Sent: &s})
	}
	for _, s := range signals {
		all = append(all, Happening{At: s.At, Agent: s.Agent, Signal: &s})
	}
	for _, c := range conversations {
		all = append(all, Happening{At: c.EndedAt, Agent: c.Agent, Conversation: &c})
	}
	if r.err != nil {
		return Page[Happening]{}, r.err
	}
	slices.SortStableFunc(all, func(a, b Happening) int { return b.At.Compare(a.At) })
	return expand(pageOf(all, page, size), func(h Happening) (_ Happening, err error) {
		if h.Conversation != nil {
			*h.Conversation, err = a.summarise(ctx, *h.Conversation)
		}
		return h, err
	})
}

// Replays is what replays have found.
type Replays struct {
	Page[replay.Result]
	Backlog []replay.Item
}

// Replays returns the open backlog and the latest results, or only the results of a run. agent and runID may be "".
func (a *App) Replays(ctx context.Context, agent, runID string, page int) (all Replays, err error) {
	const size = 20
	results, err := replay.Results(ctx, a.Store, "WHERE ? IN ('', agent) AND ? IN ('', run_id) ORDER BY rowid DESC LIMIT ?", agent, runID, through(page, size))
	if all.Page = pageOf(results, page, size); err == nil && runID == "" {
		all.Backlog, err = replay.OpenBacklog(ctx, a.Store, agent)
	}
	return all, err
}
