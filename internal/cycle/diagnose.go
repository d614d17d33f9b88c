package cycle

import (
	"context"

	"whet/internal/diagnose/detect"
	"whet/internal/diagnose/pattern"
	"whet/internal/improve/promote"
	"whet/internal/trace"
)

// diagnosis is the stages that need no model.
var diagnosis = []stage{{"detect", runDetect}, {"group", runGroup}, {"promote", runPromote}}

func runDetect(ctx context.Context, env Env, r *Report) (err error) {
	r.Turns, err = detect.Scan(ctx, env.Store, env.Config, func(turns int) { env.Progress("read " + trace.Count(turns, "turn")) })
	return err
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
