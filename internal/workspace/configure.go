package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"whet/internal/config"
	"whet/internal/trace"
)

// Configure makes settings in whet.yaml, all or none.
func (d Dir) Configure(ctx context.Context, settings []config.Setting) error {
	if len(settings) == 0 {
		return nil
	}
	unlock, err := d.Lock(ctx, "config")
	if err != nil {
		return err
	}
	defer unlock()
	path := d.Config()
	if target, err := filepath.EvalSymlinks(path); err == nil { // or the link would be replaced
		path = target
	}
	text, err := ReadText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	edited, err := config.Edit([]byte(text), settings)
	if err != nil {
		return fmt.Errorf("%w: nothing was saved: %w", trace.ErrInvalid, err)
	}
	before, statErr := os.Stat(path)
	err = WriteFile(path, edited)
	if err == nil && statErr == nil { // a file that was there keeps its mode
		err = os.Chmod(path, before.Mode())
	}
	return err
}
