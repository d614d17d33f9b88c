package agent

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"whet/internal/config"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/workspace"
)

// IdentityPath is where the operator may write an agent's identity.
func IdentityPath(dir workspace.Dir, agent string) string {
	return filepath.Join(dir.Agent(agent), "identity.md")
}

// Identity returns identity.md if the operator wrote one, else the system prompt last seen, else "".
func Identity(ctx context.Context, dir workspace.Dir, q store.Querier, agent string) (string, error) {
	return identity(ctx, dir, q, agent, true)
}

// IdentityToSend is Identity as a model may be shown it: redacted, and from no sensitive turn unless the agent allows that.
func IdentityToSend(ctx context.Context, dir workspace.Dir, q store.Querier, cfg *config.Config, agent string) (string, error) {
	text, err := identity(ctx, dir, q, agent, cfg.Agent(agent).SendSensitive)
	return redact.New(cfg.Redact).String(text), err
}

func identity(ctx context.Context, dir workspace.Dir, q store.Querier, agent string, sensitive bool) (string, error) {
	if text, err := WrittenIdentity(dir, agent); text != "" || err != nil {
		return text, err
	}
	return LastSystem(ctx, q, agent, sensitive)
}

// WrittenIdentity returns identity.md, or "".
func WrittenIdentity(dir workspace.Dir, agent string) (string, error) {
	text, err := workspace.ReadText(IdentityPath(dir, agent))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return strings.TrimSpace(text), err
}

// LastSystem returns the system prompt last seen, or "". sensitive says whether it may be that of a sensitive turn.
func LastSystem(ctx context.Context, q store.Querier, agent string, sensitive bool) (string, error) {
	text, err := store.One(ctx, q, func(s *string) []any { return []any{store.Text(s)} }, `
		SELECT data FROM (SELECT id FROM conversation WHERE agent = ? ORDER BY ended_at DESC LIMIT 50) c
			JOIN turn ON turn.conversation_id = c.id JOIN call ON turn_id = turn.id JOIN blobs ON hash = system
		WHERE subagent = '' AND (? OR NOT withheld) ORDER BY call.started_at DESC LIMIT 1`, agent, sensitive)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return text, err
}
