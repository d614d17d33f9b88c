package app

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"whet/internal/agent"
	"whet/internal/capture/logs"
	"whet/internal/workspace"
)

// Import reads logs. identity, if set, is a file that becomes the identity of the agents in them.
func (a *App) Import(ctx context.Context, paths []string, opts logs.Options, identity string) (logs.Report, error) {
	var text string
	if identity != "" {
		var err error
		if text, err = agent.ReadText(identity); err != nil {
			return logs.Report{}, fmt.Errorf("--identity: %w", err)
		}
		if strings.TrimSpace(text) == "" {
			return logs.Report{}, fmt.Errorf("--identity: %s is empty; it should hold the agent's system prompt or policy", identity)
		}
	}
	report, err := logs.Import(ctx, a.Store, a.Config(), paths, opts)
	if identity != "" {
		for _, name := range report.Agents {
			err = errors.Join(err, workspace.WriteFile(agent.IdentityPath(a.Dir, name), []byte(a.Redactor().String(text))))
		}
	}
	return report, err
}
