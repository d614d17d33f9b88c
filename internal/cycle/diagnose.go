package cycle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"whet/internal/diagnose/observe"
	"whet/internal/diagnose/scan"
	"whet/internal/diagnose/search"
	"whet/internal/improve/promote"
	"whet/internal/model/embed"
	"whet/internal/model/llm"
	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
)

// diagnosis is the stages that need no language model. Trials come before those that may wait for an embedding endpoint.
var diagnosis = []stage{
	{"detect", runDetect},
	{"harvest", runHarvest},
	{"escalate", forAgents(runEscalate)},
	{"group", runGroup},
	{"trials", runTrials},
	{"paraphrases", pausing(forAgents(runParaphrases))},
	{"promote", runPromote},
	{"pending", forAgents(runPending)},
	{"observe", runObserve},
	{"index", pausing(runIndex)},
}

// forAgents makes a stage of what is done for each agent. It stops at the first failure, which the others would repeat.
func forAgents(run func(context.Context, Env, string) error) work {
	return func(ctx context.Context, env Env, _ *Report) error {
		agents, err := env.Agents(ctx)
		if err != nil {
			return err
		}
		for _, agent := range agents {
			if err := run(ctx, env, agent); err != nil {
				return fmt.Errorf("agent %s: %w", agent, err)
			}
		}
		return nil
	}
}

func (env Env) scanner() scan.Scanner {
	return scan.Scanner{Dir: env.Dir, Store: env.Store, Config: env.Config, Redactor: env.Redactor}
}

func runDetect(ctx context.Context, env Env, r *Report) (err error) {
	r.Turns, err = env.scanner().Conversations(ctx, func(turns int) { env.Progress("read " + trace.Count(turns, "turn")) })
	return errors.Join(err, env.scanner().Events(ctx))
}

func runHarvest(ctx context.Context, env Env, _ *Report) error {
	return env.scanner().Harvest(ctx, time.Now())
}

func runEscalate(ctx context.Context, env Env, agent string) error {
	return promote.Escalate(ctx, env.Store, agent)
}

func runGroup(ctx context.Context, env Env, r *Report) (err error) {
	r.Signals, err = pattern.Group(ctx, env.Store)
	return err
}

// Embedder returns the configured embedder, or nil.
func (env Env) Embedder() *embed.Embedder {
	return embed.New(env.Dir, env.Config, func(ctx context.Context, agent string, texts, turns []string) ([][]float32, error) {
		embedding := llm.Embedding{Agent: agent, Endpoint: env.Config.Embeddings.Model, Texts: texts, Turns: turns}
		return llm.New(env.Store, env.Config).Embed(ctx, embedding)
	})
}

const (
	// embedLimit keeps an endpoint that hangs from holding up the stages that follow.
	embedLimit = 30 * time.Second
	// embedShare is how long a cycle goes on embedding turns. `whet embed` does the rest.
	embedShare = 500 * time.Millisecond
)

func runParaphrases(ctx context.Context, env Env, agent string) error {
	e := env.Embedder()
	if e == nil || !e.Allows(agent) {
		return nil
	}
	threshold := pattern.DefaultJoin
	if join := env.Config.Embeddings.Join; join != nil {
		threshold = float64(*join)
	}
	ctx, cancel := context.WithTimeout(ctx, embedLimit)
	defer cancel()
	return pattern.JoinParaphrases(ctx, env.Store, e, agent, threshold)
}

func runPromote(ctx context.Context, env Env, r *Report) error {
	proposed, err := promote.Run(ctx, env.Store)
	for _, c := range proposed {
		r.Proposed = append(r.Proposed, c.ID)
	}
	return err
}

func runPending(ctx context.Context, env Env, agent string) error {
	_, err := promote.Publish(ctx, env.Dir, env.Store, agent)
	return err
}

// runObserve keeps the notes up to date of the agents that are run by Whet, or were observed before.
func runObserve(ctx context.Context, env Env, r *Report) error {
	news := r.Turns+r.Signals > 0
	return forAgents(func(ctx context.Context, env Env, agent string) error {
		lastRun, err := store.Value[int64](ctx, env.Store, `SELECT ifnull(max(ended_at), 0)
			FROM (SELECT source, ended_at FROM conversation WHERE agent = ? ORDER BY ended_at DESC LIMIT 50) WHERE source = 'run'`, agent)
		if err != nil {
			return err
		}
		due := lastRun > 0
		if file, err := os.Stat(observe.ObservationsPath(env.Dir, agent)); err == nil {
			due = news || file.ModTime().UnixMilli() <= lastRun
		}
		if !due {
			return nil
		}
		_, err = observe.Write(ctx, env.Dir, env.Store, observe.Options{Agent: agent, Tokens: int(env.Config.Agent(agent).ObservationTokens)})
		return err
	})(ctx, env, r)
}

func runIndex(ctx context.Context, env Env, _ *Report) error {
	return env.Index(ctx, embedShare)
}

// Index brings the search index up to date, and then embeds turns for about as long as given, or to the end for 0.
func (env Env) Index(ctx context.Context, limit time.Duration) error {
	err := search.Index(ctx, env.Store, func(n int) { env.Progress("indexed " + trace.Count(n, "passage")) })
	e := env.Embedder()
	if err != nil || e == nil {
		return err
	}
	agents, err := env.Agents(ctx)
	if err != nil {
		return err
	}
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit+embedLimit)
		defer cancel()
	}
	started := time.Now()
	return search.Embed(ctx, env.Store, e, agents, func(done int) bool {
		env.Progress("embedded " + trace.Count(done, "turn"))
		return limit == 0 || time.Since(started) < limit
	})
}
