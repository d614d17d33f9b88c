package query

import (
	"context"
	"fmt"
	"slices"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
)

// Profile is what an agent runs with.
type Profile struct {
	Name         string
	Identity     string
	IdentityPath string
	Version      trace.Version
	Trials       map[string]*trial.Trial // by change id
	Versions     Page[ListedVersion]
	Spend        Spend
}

// ListedVersion is a version without its entries.
type ListedVersion struct {
	trace.Version
	Subject string // the text of the change that it applied or reverted
}

// Profile describes an agent, with a page of its versions.
func (q Reader) Profile(ctx context.Context, name string, page int) (Profile, error) {
	const size = 15
	p := Profile{Name: name, IdentityPath: agent.IdentityPath(q.Dir, name), Trials: map[string]*trial.Trial{}}
	agents, err := q.Agents(ctx)
	if err == nil && !slices.Contains(agents, name) {
		return p, fmt.Errorf("agent %q %w; `whet status` lists them", name, store.ErrNotFound)
	}
	var (
		r        = reads{err}
		trials   []trial.Trial
		versions []ListedVersion
	)
	into(&r, &p.Identity)(agent.Identity(ctx, q.Dir, q.Store, name))
	into(&r, &p.Version)(change.Current(ctx, q.Store, name))
	into(&r, &p.Spend)(q.Spend(ctx))
	into(&r, &trials)(trial.List(ctx, q.Store, trial.Filter{Agent: name}))
	into(&r, &versions)(store.All(ctx, q.Store, func(v *ListedVersion) []any {
		return []any{&v.Number, store.Time(&v.CreatedAt), &v.Reason, &v.Subject}
	}, `SELECT number, created_at, reason,
		ifnull((SELECT text FROM change WHERE id = substr(version.reason, instr(version.reason, ' ') + 1)), '')
		FROM version WHERE agent = ? ORDER BY number DESC LIMIT ?`, name, through(page, size)))
	for _, t := range trials {
		p.Trials[t.ChangeID] = &t
	}
	p.Versions = pageOf(versions, page, size)
	return p, r.err
}

// VersionDetail is a version with what it changed, and what restoring it would.
type VersionDetail struct {
	trace.Version
	Diff, RestoreDiff string
}

// Version describes one of an agent's versions.
func (q Reader) Version(ctx context.Context, name string, number int64) (d VersionDetail, err error) {
	var (
		r                reads
		earlier, current trace.Version
	)
	into(&r, &d.Version)(change.Version(ctx, q.Store, name, number))
	into(&r, &earlier)(change.Version(ctx, q.Store, name, max(number-1, 0)))
	into(&r, &current)(change.Current(ctx, q.Store, name))
	d.Diff = agent.Diff(earlier, d.Version)
	d.RestoreDiff = agent.Diff(current, d.Version)
	return d, r.err
}
