package inspect

import (
	"context"
	"path/filepath"

	"whet/internal/store"
	"whet/internal/workspace"
)

// Write writes a turn into a folder, by default one in the workspace that git ignores.
func Write(ctx context.Context, dir workspace.Dir, q store.Querier,
	turnID, folder string) (turn Turn, written string, err error) {
	if turn, err = Lay(ctx, q, turnID); err != nil {
		return turn, "", err
	}
	if folder == "" {
		folder = dir.Path("run", "inspect", turn.ID)
	}
	for _, f := range turn.Files {
		if err := workspace.WriteFile(filepath.Join(folder, f.Name), []byte(f.Text)); err != nil {
			return turn, folder, err
		}
	}
	return turn, folder, nil
}
