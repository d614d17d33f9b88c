package scan

import (
	"context"

	"whet/internal/agent"
	"whet/internal/config"
	"whet/internal/detect"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Detectors returns what sets up an agent's detectors as a scan does, for a conversation that is not stored.
func Detectors(
	dir workspace.Dir, q store.Querier, cfg *config.Config,
) func(context.Context, string) (trace.Detect, error) {
	return func(ctx context.Context, name string) (trace.Detect, error) {
		identity, err := agent.Identity(ctx, dir, q, name)
		if err != nil {
			return nil, err
		}
		turns, err := Samples(ctx, q, name)
		if err != nil {
			return nil, err
		}
		profile, err := Profile(ctx, q, name, redact.New(cfg.Redact).String(identity), turns)
		return func(c *trace.Conversation, prompts map[trace.Hash]string) []trace.Signal {
			in := detect.Input{Conversation: c, Settings: cfg.Agent(name), Profile: profile, Prompts: prompts,
				Tools: map[trace.Hash]trace.Declarations{}}
			for hash, text := range prompts {
				in.Tools[hash] = trace.Declare(text)
			}
			return detect.Run(in)
		}, err
	}
}
