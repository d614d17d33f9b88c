package cycle

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/consult"
	"whet/internal/diagnose/critic"
	"whet/internal/llm"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
)

// Consult returns what the model stages work with.
func (env Env) Consult() consult.Env {
	c := consult.Env{Dir: env.Dir, Store: env.Store, Config: env.Config, Redactor: env.Redactor,
		Client: llm.New(env.Store, env.Config), Embedder: env.Embedder(), Progress: env.Progress}
	if c.Progress == nil {
		c.Progress = func(string) {}
	}
	return c
}

// modelStages puts what a filter hit waits for first.
func modelStages() []stage {
	p := &pauses{}
	urgent := []stage{{"critic", p.forConsenting("hits", runHits)}, {"auto-apply", p.forConsenting("auto-apply", runAutoApply)}}
	return append(urgent,
		stage{"critic", p.forConsenting("conversations", runConversations)},
		stage{"replay", between(urgent, runReplay)},
		stage{"daily", between(urgent, p.forConsenting("daily", runDaily))},
		stage{"weekly", between(urgent, p.forConsenting("weekly", runWeekly))},
		urgent[1])
}

// between lets urgent stages run whenever a long one reports progress, so that a filter hit waits for one call and not for a batch.
func between(urgent []stage, long func(context.Context, Env, *Report) error) func(context.Context, Env, *Report) error {
	return func(ctx context.Context, env Env, r *Report) error {
		var errs []error
		yielding := env
		yielding.Progress = func(text string) {
			for _, s := range urgent {
				errs = append(errs, s.run(ctx, env, r))
			}
			env.Progress(text)
		}
		err := long(ctx, yielding, r)
		return errors.Join(append(errs, err)...)
	}
}

// pauses keeps a server from paying again and again for work that fails. A command starts with none, and so tries at once.
type pauses struct {
	mu   sync.Mutex
	byID map[string]pause
}

type pause struct {
	until  time.Time
	length time.Duration
}

const (
	firstPause   = 10 * time.Second
	longestPause = 6 * time.Hour
)

func (p *pauses) try(id string, run func() error) error {
	p.mu.Lock()
	last := p.byID[id]
	p.mu.Unlock()
	if time.Now().Before(last.until) {
		return nil
	}
	err := run()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byID == nil {
		p.byID = map[string]pause{}
	}
	if delete(p.byID, id); err != nil {
		length := min(max(firstPause, 3*last.length), longestPause)
		p.byID[id] = pause{time.Now().Add(length), length}
	}
	return err
}

// forConsenting makes a stage of what is done for each agent that allows model calls.
func (p *pauses) forConsenting(name string, run func(context.Context, Env, string, *Report) error) func(context.Context, Env, *Report) error {
	return func(ctx context.Context, env Env, r *Report) error {
		var errs []error
		for agent, settings := range env.Config.Agents {
			if !settings.ModelCalls {
				continue
			}
			if err := p.try(trace.HashID(string(env.Dir), name, agent), func() error { return run(ctx, env, agent, r) }); err != nil {
				errs = append(errs, fmt.Errorf("agent %s: %w", agent, err))
			}
		}
		return errors.Join(errs...)
	}
}

// Settle groups the signals that a model stage raised, and gives its changes their patterns.
func (env Env) Settle(ctx context.Context) error {
	if _, err := Run(ctx, env, Lane{"cycle", []stage{{"drain", runDrain}, {"group", runGroup}}}); err != nil {
		return err
	}
	return env.Store.Update(ctx, func(tx *store.Tx) error { return change.LinkPatterns(ctx, tx) })
}

// gather is how long after a filter hit the critic waits for the rest of the burst.
const gather = 2 * time.Second

func runHits(ctx context.Context, env Env, agent string, r *Report) error {
	c := env.Consult()
	if !config.On(env.Config.Agent(agent).Triggers.FilterHit) || c.Client.Allowed(agent, critic.Stage) != nil {
		return nil
	}
	hits, err := critic.Hits(ctx, env.Store, agent)
	if err != nil || len(hits) == 0 {
		return err
	}
	select {
	case <-ctx.Done():
	case <-time.After(min(gather-time.Since(hits[len(hits)-1].At), gather)):
	}
	if err := env.Settle(ctx); err != nil {
		return err
	}
	result, err := critic.AnswerHits(ctx, c, agent)
	if err != nil {
		return err
	}
	r.add(result)
	return env.Settle(ctx)
}

func (r *Report) add(results ...critic.Result) {
	for _, result := range results {
		if result.Outcome == "proposed" {
			r.Proposed = append(r.Proposed, result.ChangeID)
		}
	}
}

// criticBatch is how many conversations the critic reads at one go.
const criticBatch = 10

func runConversations(ctx context.Context, env Env, agent string, r *Report) error {
	settings, now := env.Config.Agent(agent), time.Now()
	idle := time.Duration(settings.IdleGap)
	wanted := critic.Wanted{Turns: settings.Triggers.NewTurns, Since: now.Add(-idle - day), Limit: criticBatch}
	if settings.Triggers.Finished {
		wanted.EndedBefore = now.Add(-idle)
	}
	c := env.Consult()
	if wanted.Turns == 0 && !settings.Triggers.Finished || c.Client.Allowed(agent, critic.Stage) != nil {
		return nil
	}
	results, err := env.Criticise(ctx, c, agent, wanted)
	r.add(results...)
	return err
}

// Criticise has the critic read an agent's wanted conversations.
func (env Env) Criticise(ctx context.Context, c consult.Env, agent string, wanted critic.Wanted) (results []critic.Result, failure error) {
	due, err := critic.Due(ctx, env.Store, agent, wanted)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	for i, last := range due {
		c.Progress(fmt.Sprintf("the critic reads conversation %d of %d", i+1, len(due)))
		result, err := critic.Examine(ctx, c, last, nil)
		if err == nil {
			results = append(results, result)
		} else if !errors.Is(err, llm.ErrDryRun) && failure == nil {
			failure = err
		}
		if consult.Halts(err) {
			break
		}
	}
	return results, errors.Join(failure, env.Settle(ctx))
}

// runAutoApply replays the critic's eligible rules, and puts those that break nothing on trial.
func runAutoApply(ctx context.Context, env Env, agent string, r *Report) error {
	settings := env.Config.Agent(agent)
	if settings.AutoApply == nil {
		return nil
	}
	eligible, err := critic.Eligible(ctx, env.Store, agent, float64(*settings.AutoApply))
	if err != nil || len(eligible) == 0 {
		return err
	}
	for _, c := range eligible {
		check, err := env.Replayer().Check(ctx, c)
		if err != nil {
			return err
		}
		if check.Ran && !check.Clean() {
			continue
		}
		err = env.Store.Update(ctx, func(tx *store.Tx) error {
			if now, err := change.Get(ctx, tx, c.ID); err != nil || now.Text != c.Text || now.Status != trace.ChangeProposed {
				return err // a person got there first
			}
			if _, err := trial.Approve(ctx, tx, c, settings, false); errors.Is(err, change.ErrRefused) {
				return change.Note(ctx, tx, c.ID, nil, []string{"It could not be applied: " + err.Error()})
			} else if err != nil {
				return err
			}
			r.Applied = append(r.Applied, c.ID)
			return errors.Join(trial.Close(ctx, tx), tx.Run(ctx, "UPDATE change SET reason = 'auto-applied' WHERE id = ?", c.ID))
		})
		if err != nil {
			return err
		}
	}
	return runFiles(ctx, env, r)
}
