package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"whet/internal/config"
	"whet/internal/workspace"
)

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
	if target, err := filepath.EvalSymlinks(path); err == nil { // or the link would be replaced
		path = target
	}
	text, err := workspace.ReadText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	edited, err := config.Edit([]byte(text), settings)
	if err != nil {
		return fmt.Errorf("%w: nothing was saved: %w", ErrInvalid, err)
	}
	before, statErr := os.Stat(path)
	err = workspace.WriteFile(path, edited)
	if err == nil && statErr == nil { // a file that was there keeps its mode
		err = os.Chmod(path, before.Mode())
	}
	return errors.Join(err, a.Reload())
}
