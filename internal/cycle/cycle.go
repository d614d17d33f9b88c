// Package cycle runs the stages in order. Stages meet only through stored nouns.
package cycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"whet/internal/agent"
	"whet/internal/capture/journal"
	"whet/internal/config"
	"whet/internal/model/llm"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/workspace"
)

// Env is what the stages work on.
type Env struct {
	Dir      workspace.Dir
	Store    *store.Store
	Config   *config.Config
	Redactor *redact.Redactor
	// Progress, if set, hears what a long stage is doing.
	Progress func(text string)
}

// Agents lists the agents that have been seen or are configured.
func (env Env) Agents(ctx context.Context) ([]string, error) {
	agents, err := store.Column[string](ctx, env.Store, "SELECT agent FROM sources UNION SELECT agent FROM change UNION SELECT agent FROM pattern")
	agents = slices.AppendSeq(agents, maps.Keys(env.Config.Agents))
	slices.Sort(agents)
	return slices.Compact(agents), err
}

// Report says what a cycle did.
type Report struct {
	Turns    int      `json:"turns"`
	Signals  int      `json:"signals"`
	Proposed []string `json:"proposed"`
	// Decided lists the changes whose trials reached a verdict.
	Decided []string `json:"decided"`
	// Applied lists the rules that were applied without a person.
	Applied []string `json:"applied,omitempty"`
}

// work is what a stage does. It adds to the cycle's report.
type work func(context.Context, Env, *Report) error

type stage struct {
	name string
	run  work
}

// Lane is stages that run in order, under one lock.
type Lane struct {
	lock   string
	stages []stage
}

// A model can take minutes to answer, and a harmful change must not wait for it. So a server runs the lanes side by side.
var (
	// Free is the stages that call no model.
	Free = Lane{"cycle", slices.Concat([]stage{{"drain", runDrain}}, diagnosis, []stage{{"files", runFiles}, {"webhook", runWebhook}})}
	// Slow is the stages that may call a model or the agent itself.
	Slow = Lane{"cycle-slow", append(modelStages(), stage{"webhook", runWebhook})}
	// Detection is the part of Free that brings signals and patterns up to date.
	Detection = Lane{Free.lock, []stage{{"detect", runDetect}, {"group", runGroup}}}
)

func runDrain(ctx context.Context, env Env, _ *Report) error {
	return journal.Drain(ctx, env.Dir, env.Store)
}

func runFiles(ctx context.Context, env Env, _ *Report) error {
	return agent.Files{Dir: env.Dir, Store: env.Store, Redactor: env.Redactor}.Sync(ctx)
}

// Run runs each stage of the lanes once, after any other process that is running them. A stage that fails does not stop the others.
func Run(ctx context.Context, env Env, lanes ...Lane) (Report, error) {
	report := Report{Proposed: []string{}, Decided: []string{}}
	if env.Progress == nil {
		env.Progress = func(string) {}
	}
	ctx = llm.InCycle(ctx)
	var errs []error
	for _, lane := range lanes {
		errs = append(errs, lane.run(ctx, env, &report))
	}
	return report, cmp.Or(ctx.Err(), errors.Join(errs...))
}

func (l Lane) run(ctx context.Context, env Env, report *Report) error {
	unlock, err := env.Dir.Lock(ctx, l.lock)
	if err != nil {
		return err
	}
	defer unlock()
	var errs []error
	for _, s := range l.stages {
		if err := runStage(ctx, s, env, report); err != nil {
			errs = append(errs, fmt.Errorf("stage %s: %w", s.name, err))
		}
	}
	return errors.Join(errs...)
}

func runStage(ctx context.Context, s stage, env Env, report *Report) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // the same process may be carrying traffic
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	return s.run(ctx, env, report)
}
