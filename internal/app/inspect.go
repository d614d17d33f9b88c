package app

import (
	"context"
	"path/filepath"

	"whet/internal/prove/inspect"
	"whet/internal/workspace"
)

// Inspect writes a turn into a folder, by default one in the workspace that git ignores.
func (a *App) Inspect(ctx context.Context, turnID, folder string) (turn inspect.Turn, written string, err error) {
	if turn, err = inspect.Lay(ctx, a.Store, turnID); err != nil {
		return turn, "", err
	}
	if folder == "" {
		folder = a.Dir.Path("run", "inspect", turn.ID)
	}
	for _, f := range turn.Files {
		if err := workspace.WriteFile(filepath.Join(folder, f.Name), []byte(f.Text)); err != nil {
			return turn, folder, err
		}
	}
	return turn, folder, nil
}
