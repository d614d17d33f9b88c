package cycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/diagnose/critic"
	"whet/internal/model/consult"
	"whet/internal/model/llm"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
)

// Consult returns what the model stages work with.
func (env Env) Consult() consult.Env {
	c := consult.Env{Dir: env.Dir, Store: env.Store, Config: env.Config, Redactor: env.Redactor,
		Client: llm.New(env.Store, env.Config), Embedder: env.Embedder(), Progress: env.Progress}
	c.Identity = func(ctx context.Context, name string) (string, error) {
		return agent.IdentityToSend(ctx, env.Dir, env.Store, env.Config, name)
	}
	if c.Progress == nil {
		c.Progress = func(string) {}
	}
	return c
}

// modelStages puts what a filter hit waits for first.
func modelStages() []stage {
	hits, autoApply := forConsenting(runHits), forConsenting(runAutoApply)
	urgent := []work{hits, autoApply}
	return []stage{
		{"critic", hits},
		{"auto-apply", autoApply},
		{"critic", forConsenting(runConversations)},
		{"replay", between(urgent, runReplay)},
		{"daily", between(urgent, forConsenting(runDaily))},
		{"weekly", between(urgent, forConsenting(runWeekly))},
		{"auto-apply", autoApply},
	}
}

// between lets urgent stages run whenever a long one reports progress, so that a filter hit waits for one call and not for a batch.
func between(urgent []work, long work) work {
	return func(ctx context.Context, env Env, r *Report) error {
		var errs []error
		yielding := env
		yielding.Progress = func(text string) {
			for _, run := range urgent {
				errs = append(errs, run(ctx, env, r))
			}
			env.Progress(text)
		}
		err := long(ctx, yielding, r)
		return errors.Join(append(errs, err)...)
	}
}

// Settle groups the signals that a model stage raised, and gives its changes their patterns.
func (env Env) Settle(ctx context.Context) error {
	if _, err := Run(ctx, env, Lane{Free.lock, []stage{{"drain", runDrain}, {"group", runGroup}}}); err != nil {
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
		if result.Ending == critic.Proposed {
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
		} else if consult.Failed(err) {
			failure = cmp.Or(failure, err)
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
		var applied bool
		err = env.Store.Update(ctx, func(tx *store.Tx) (err error) {
			applied, err = apply(ctx, tx, c, settings)
			return err
		})
		if err != nil {
			return err
		}
		if applied {
			r.Applied = append(r.Applied, c.ID)
		}
	}
	return runFiles(ctx, env, r)
}

// apply approves a rule in a person's place. One that is refused gets a note, which leaves it to a person from then on.
func apply(ctx context.Context, tx *store.Tx, c trace.Change, settings config.Agent) (applied bool, err error) {
	stored, err := change.Get(ctx, tx, c.ID)
	if err != nil || stored.Text != c.Text || stored.Status != trace.ChangeProposed {
		return false, err // a person got there first
	}
	_, err = trial.Approve(ctx, tx, c, settings, false)
	if errors.Is(err, change.ErrRefused) {
		return false, change.Note(ctx, tx, c.ID, nil, []string{"It could not be applied: " + err.Error()})
	} else if err != nil {
		return false, err
	}
	return true, errors.Join(trial.Close(ctx, tx), tx.Run(ctx, "UPDATE change SET reason = 'auto-applied' WHERE id = ?", c.ID))
}
