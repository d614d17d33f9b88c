package cycle

import (
	"context"
	"time"

	"whet/internal/change"
	"whet/internal/diagnose/scan"
	"whet/internal/prove/replay"
	"whet/internal/prove/trial"
	"whet/internal/store"
)

// Replayer returns the workspace's replayer.
func (env Env) Replayer() replay.Replayer {
	return replay.Replayer{Dir: env.Dir, Store: env.Store, Config: env.Config, Progress: env.Progress,
		Detectors: scan.Detectors(env.Dir, env.Store, env.Config)}
}

func runTrials(ctx context.Context, env Env, r *Report) error {
	decided, err := trial.Run(ctx, env.Store, env.Config, time.Now())
	for _, t := range decided {
		r.Decided = append(r.Decided, t.ChangeID)
	}
	return err
}

// runReplay tests each waiting change to the prompt, where there is something to replay against.
func runReplay(ctx context.Context, env Env, _ *Report) error {
	waiting, err := store.Pick(ctx, env.Store, change.List, `SELECT id FROM change
		WHERE status = 'proposed' AND text <> '' AND kind IN ('rule', 'nudge', 'strategy', 'prompt')
		ORDER BY change.rowid`)
	for _, c := range waiting {
		if _, err := env.Replayer().Check(ctx, c); err != nil {
			return err
		}
	}
	return err
}
