package app

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"whet/internal/keep/export"
	"whet/internal/store"
)

// Export writes what is stored to files.
func (a *App) Export(ctx context.Context, opts export.Options) ([]export.File, error) {
	agents, err := store.Agents(ctx, a.Store)
	if err != nil {
		return nil, err
	}
	if opts.Agent != "" && !slices.Contains(agents, opts.Agent) {
		return nil, fmt.Errorf("agent %q %w; there are %s", opts.Agent, store.ErrNotFound, strings.Join(agents, ", "))
	}
	return export.Write(ctx, a.Store, opts)
}
