package fleet

import (
	"context"
	"time"

	"whet/internal/detect"
	"whet/internal/diagnose/scan"
	"whet/internal/store"
)

// profiles remembers what is usual for each agent at one gateway. A conversation's first calls are
// judged against that, and it travels with them, since neither Flink nor a worker sees the same traffic.
type profiles map[string]learned

type learned struct {
	profile detect.Profile
	until   time.Time
}

// maxProfiles bounds the memory. Forgetting only costs learning again.
const maxProfiles = 10_000

func (p profiles) of(ctx context.Context, q store.Querier, agent string) (detect.Profile, error) {
	if known := p[agent]; time.Now().Before(known.until) {
		return known.profile, nil
	}
	turns, err := scan.Samples(ctx, q, agent)
	if err != nil {
		return detect.Profile{}, err
	}
	if len(p) >= maxProfiles {
		clear(p)
	}
	// The more turns it rests on, the slower it changes and the more it costs: a full window lasts a minute.
	lasts := time.Minute * time.Duration(len(turns)) / scan.Window
	p[agent] = learned{detect.Profile{Tokens: detect.Learn("", turns).Tokens}, time.Now().Add(lasts)}
	return p[agent].profile, nil
}
