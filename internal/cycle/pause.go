package cycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"whet/internal/trace"
)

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

// try runs the work that id names, unless that is paused. Each failure in a row triples the pause.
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
	if err == nil {
		delete(p.byID, id)
		return nil
	}
	if p.byID == nil {
		p.byID = map[string]pause{}
	}
	length := min(max(firstPause, 3*last.length), longestPause)
	p.byID[id] = pause{time.Now().Add(length), length}
	return err
}

// pausing leaves a stage out for a while after it has failed, so that an endpoint that hangs does not hold up every cycle.
func pausing(run work) work {
	var p pauses
	return func(ctx context.Context, env Env, r *Report) error {
		return p.try(string(env.Dir), func() error { return run(ctx, env, r) })
	}
}

// forConsenting makes a stage of what is done for each agent that allows model calls. One that fails is paused alone.
func forConsenting(run func(context.Context, Env, string, *Report) error) work {
	var p pauses
	return func(ctx context.Context, env Env, r *Report) error {
		var errs []error
		for _, agent := range slices.Sorted(maps.Keys(env.Config.Agents)) {
			if !env.Config.Agents[agent].ModelCalls {
				continue
			}
			if err := p.try(trace.HashID(string(env.Dir), agent), func() error { return run(ctx, env, agent, r) }); err != nil {
				errs = append(errs, fmt.Errorf("agent %s: %w", agent, err))
			}
		}
		return errors.Join(errs...)
	}
}
