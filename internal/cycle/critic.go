package cycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"whet/internal/config"
	"whet/internal/diagnose/critic"
	"whet/internal/model/consult"
)

// settler is Cycle.settle.
type settler func(context.Context) error

const (
	// gather is how long after a filter hit the critic waits for the rest of the burst.
	gather = 2 * time.Second
	// criticBatch is how many conversations the critic reads at one go.
	criticBatch = 10
)

func answerHits(models consult.Env, settle settler) agentWork {
	return func(ctx context.Context, agent string, r *Report) error {
		if !config.On(models.Config.Agent(agent).Triggers.FilterHit) || models.Client.Allowed(agent, critic.Stage) != nil {
			return nil
		}
		hits, err := critic.Hits(ctx, models.Store, agent)
		if err != nil || len(hits) == 0 {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(gather-time.Since(hits[len(hits)-1].At), gather)):
		}
		if err := settle(ctx); err != nil {
			return err
		}
		result, err := critic.AnswerHits(ctx, models, agent)
		if err != nil {
			return err
		}
		r.add(result)
		return settle(ctx)
	}
}

func (r *Report) add(results ...critic.Result) {
	for _, result := range results {
		if result.Ending == critic.Proposed {
			r.Proposed = append(r.Proposed, result.ChangeID)
		}
	}
}

// criticiseNew has the critic read the conversations that the agent's triggers ask for.
func criticiseNew(models consult.Env, settle settler) agentWork {
	return func(ctx context.Context, agent string, r *Report) error {
		settings, now := models.Config.Agent(agent), time.Now()
		idle := time.Duration(settings.IdleGap)
		wanted := critic.Wanted{Turns: settings.Triggers.NewTurns, Since: now.Add(-idle - day), Limit: criticBatch}
		if settings.Triggers.Finished {
			wanted.EndedBefore = now.Add(-idle)
		}
		if wanted.Turns == 0 && !settings.Triggers.Finished || models.Client.Allowed(agent, critic.Stage) != nil {
			return nil
		}
		results, err := criticise(ctx, models, settle, agent, wanted)
		r.add(results...)
		return err
	}
}

func criticise(ctx context.Context, models consult.Env, settle settler, agent string, wanted critic.Wanted) (
	results []critic.Result, failure error) {
	due, err := critic.Due(ctx, models.Store, agent, wanted)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	for i, last := range due {
		models.Progress(fmt.Sprintf("the critic reads conversation %d of %d", i+1, len(due)))
		result, err := critic.Examine(ctx, models, last, nil)
		if err == nil {
			results = append(results, result)
		} else if consult.Failed(err) {
			failure = cmp.Or(failure, err)
		}
		if consult.Halts(err) {
			break
		}
	}
	return results, errors.Join(failure, settle(ctx))
}
