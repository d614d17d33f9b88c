package app

import (
	"context"

	"whet/internal/change"
	"whet/internal/detect/check"
	"whet/internal/trace"
)

// SwitchCheck makes an applied check watch or block, as an edit that its author approves at once.
func (a *App) SwitchCheck(ctx context.Context, mode check.Mode, d change.Decision) (trace.Change, error) {
	return a.Clerk().Rewrite(ctx, d, func(c trace.Change) (string, error) { return check.WithMode(c, mode) })
}
