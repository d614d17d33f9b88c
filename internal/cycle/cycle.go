// Package cycle runs the stages in order. Stages meet only through stored nouns.
package cycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"whet/internal/agent"
	"whet/internal/capture/journal"
	"whet/internal/config"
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

// Report says what a cycle did.
type Report struct {
	Turns    int      `json:"turns"`
	Signals  int      `json:"signals"`
	Proposed []string `json:"proposed"`
}

type stage struct {
	name string
	run  func(context.Context, Env, *Report) error
}

var stages = slices.Concat([]stage{{"drain", runDrain}}, diagnosis, []stage{{"files", runFiles}})

func runDrain(ctx context.Context, env Env, _ *Report) error {
	return journal.Drain(ctx, env.Dir, env.Store)
}

func runFiles(ctx context.Context, env Env, _ *Report) error {
	return agent.Files{Dir: env.Dir, Store: env.Store, Redactor: env.Redactor}.Sync(ctx)
}

// Run runs every stage once, after any cycle that another process is running. A stage that fails does not stop the others.
func Run(ctx context.Context, env Env) (Report, error) {
	report := Report{Proposed: []string{}}
	unlock, err := env.Dir.Lock(ctx, "cycle")
	if err != nil {
		return report, err
	}
	defer unlock()
	if env.Progress == nil {
		env.Progress = func(string) {}
	}
	var errs []error
	for _, s := range stages {
		if err := runStage(ctx, s, env, &report); ctx.Err() != nil {
			return report, ctx.Err()
		} else if err != nil {
			errs = append(errs, fmt.Errorf("stage %s: %w", s.name, err))
		}
	}
	return report, errors.Join(errs...)
}

func runStage(ctx context.Context, s stage, env Env, report *Report) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // the same process may be carrying traffic
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	return s.run(ctx, env, report)
}
