package query

import (
	"context"

	"whet/internal/prove/replay"
)

// Replays is what replays have found.
type Replays struct {
	Page[replay.Result]
	Backlog []replay.Item
}

// Replays returns the open backlog and the latest results, or only the results of a run. agent and runID may be "".
func (q Reader) Replays(ctx context.Context, agent, runID string, page int) (all Replays, err error) {
	const size = 20
	results, err := replay.Results(ctx, q.Store, replay.Filter{Agent: agent, RunID: runID, Limit: through(page, size)})
	all.Page = pageOf(results, page, size)
	if err == nil && runID == "" {
		all.Backlog, err = replay.OpenBacklog(ctx, q.Store, agent)
	}
	return all, err
}
