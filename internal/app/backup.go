package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Backup copies the workspace, less its tokens, to a new folder, which is a workspace itself. A server may be running.
func (a *App) Backup(ctx context.Context, to string) (path string, err error) {
	if path, err = filepath.Abs(to); err != nil {
		return "", err
	}
	if err := a.copyTo(ctx, workspace.Dir(path)); err != nil {
		return "", err
	}
	_, err = a.Store.Write(ctx, &trace.Batch{Aliases: []trace.Alias{{Name: "backup:" + path, Target: path}}}) // for forget to name
	return path, err
}

// RestoreBackup makes a new workspace from a backup.
func RestoreBackup(ctx context.Context, from, to workspace.Dir) (err error) {
	if !from.Exists() {
		return fmt.Errorf("%s is not a backup: it has no whet.db", from)
	}
	backup, err := Open(ctx, from)
	if err == nil {
		err = errors.Join(backup.copyTo(ctx, to), backup.Close())
	}
	if store.Damaged(err) {
		return fmt.Errorf("the backup %s is damaged, and nothing was restored; use another", from)
	}
	return err
}

// copyTo fills a folder beside the target and renames it, so that a crash never leaves half a workspace.
func (a *App) copyTo(ctx context.Context, to workspace.Dir) (err error) {
	if entries, err := os.ReadDir(string(to)); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is in use, and nothing is ever overwritten; move it away, or name a new folder", to)
	}
	if err := os.MkdirAll(filepath.Dir(string(to)), 0o700); err != nil {
		return err
	}
	folder, err := os.MkdirTemp(filepath.Dir(string(to)), ".whet-copy-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }() // it is gone once renamed
	partial := workspace.Dir(folder)
	// Under this lock the plain files agree with the store.
	unlock, err := a.Dir.Lock(ctx, "files")
	if err != nil {
		return err
	}
	err = errors.Join(workspace.WriteFile(partial.Database(), nil), a.Store.CopyTo(ctx, partial.Database()), a.copyFiles(partial), partial.Create())
	unlock()
	if err != nil {
		return err
	}
	copied, err := store.Open(ctx, partial.Database())
	if err != nil {
		return err
	}
	if err := errors.Join(store.Check(ctx, copied), copied.Close()); err != nil {
		return err
	}
	_ = os.Remove(string(to)) // it may be there, and empty
	return os.Rename(folder, string(to))
}

// copyFiles copies what people write. Each of these may be a link, such as into a repository.
func (a *App) copyFiles(to workspace.Dir) error {
	copyFile := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(a.Dir.Path(name))
		if err != nil {
			return err
		}
		return workspace.WriteFile(to.Path(name), data)
	}
	for _, top := range []string{"whet.yaml", "taxonomy.yaml", "agents", "prompts"} {
		if _, err := os.Lstat(a.Dir.Path(top)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := fs.WalkDir(os.DirFS(string(a.Dir)), top, copyFile); err != nil {
			return err
		}
	}
	return nil
}
