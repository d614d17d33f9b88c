package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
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
func (a *App) Profile(ctx context.Context, name string, page int) (Profile, error) {
	const size = 15
	p := Profile{Name: name, IdentityPath: agent.IdentityPath(a.Dir, name), Trials: map[string]*trial.Trial{}}
	agents, err := a.Env(nil).Agents(ctx)
	if err == nil && !slices.Contains(agents, name) {
		return p, fmt.Errorf("agent %q %w; `whet status` lists them", name, store.ErrNotFound)
	}
	var (
		r        = reads{err}
		trials   []trial.Trial
		versions []ListedVersion
	)
	into(&r, &p.Identity)(agent.Identity(ctx, a.Dir, a.Store, name))
	into(&r, &p.Version)(change.Current(ctx, a.Store, name))
	into(&r, &p.Spend)(a.Spend(ctx))
	into(&r, &trials)(trial.List(ctx, a.Store, "WHERE agent = ?", name))
	into(&r, &versions)(store.All(ctx, a.Store, func(v *ListedVersion) []any { return []any{&v.Number, store.Time(&v.CreatedAt), &v.Reason, &v.Subject} },
		`SELECT number, created_at, reason, ifnull((SELECT text FROM change WHERE id = substr(version.reason, instr(version.reason, ' ') + 1)), '')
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
func (a *App) Version(ctx context.Context, name string, number int64) (d VersionDetail, err error) {
	var (
		r                reads
		earlier, current trace.Version
	)
	into(&r, &d.Version)(change.Version(ctx, a.Store, name, number))
	into(&r, &earlier)(change.Version(ctx, a.Store, name, max(number-1, 0)))
	into(&r, &current)(change.Current(ctx, a.Store, name))
	d.Diff, d.RestoreDiff = agent.Diff(earlier, d.Version), agent.Diff(current, d.Version)
	return d, r.err
}

// Configure makes settings in whet.yaml, all or none, and puts them in force.
func (a *App) Configure(ctx context.Context, settings []config.Setting) error {
	if len(settings) == 0 {
		return nil
	}
	unlock, err := a.Dir.Lock(ctx, "config")
	if err != nil {
		return err
	}
	defer unlock()
	path := a.Dir.Config()
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	text, err := agent.ReadText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	edited, err := config.Edit([]byte(text), settings)
	if err != nil {
		return fmt.Errorf("%w: nothing was saved: %w", ErrInvalid, err)
	}
	before, absent := os.Stat(path)
	if err = workspace.WriteFile(path, edited); err == nil && absent == nil {
		err = os.Chmod(path, before.Mode())
	}
	return errors.Join(err, a.Reload())
}
