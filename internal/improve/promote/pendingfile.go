package promote

import (
	"context"
	"encoding/json"
	"path/filepath"

	"whet/internal/store"
	"whet/internal/workspace"
)

// Publish brings an agent's pending.json up to date, and returns what is in it. With nothing pending there is no file.
func Publish(ctx context.Context, dir workspace.Dir, st *store.Store, agent string) (*Pending, error) {
	p, err := ask(ctx, st, agent)
	if err != nil {
		return nil, err
	}
	var text string
	if p != nil {
		data, _ := json.MarshalIndent(p, "", "  ") // strings, numbers and a stored time always encode
		text = string(data) + "\n"
	}
	return p, workspace.Generate(filepath.Join(dir.Agent(agent), "pending.json"), text)
}
