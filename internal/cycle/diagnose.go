package cycle

import (
	"context"
	"errors"
	"time"

	"whet/internal/diagnose/pattern"
	"whet/internal/diagnose/scan"
	"whet/internal/improve/promote"
	"whet/internal/trace"
)

// diagnosis is the stages that need no model.
var diagnosis = []stage{{"detect", runDetect}, {"harvest", runHarvest}, {"group", runGroup}, {"promote", runPromote}}

func runDetect(ctx context.Context, env Env, r *Report) (err error) {
	r.Turns, err = env.scanner().Conversations(ctx, func(turns int) { env.Progress("read " + trace.Count(turns, "turn")) })
	return errors.Join(err, env.scanner().Events(ctx))
}

func runHarvest(ctx context.Context, env Env, _ *Report) error {
	return env.scanner().Harvest(ctx, time.Now())
}

func (env Env) scanner() scan.Scanner {
	return scan.Scanner{Dir: env.Dir, Store: env.Store, Config: env.Config, Redactor: env.Redactor}
}

func runGroup(ctx context.Context, env Env, r *Report) (err error) {
	r.Signals, err = pattern.Group(ctx, env.Store)
	return err
}

func runPromote(ctx context.Context, env Env, r *Report) error {
	proposed, err := promote.Run(ctx, env.Store)
	for _, c := range proposed {
		r.Proposed = append(r.Proposed, c.ID)
	}
	return err
}
