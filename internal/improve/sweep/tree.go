package sweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet/internal/shell"
)

// tree is the root of a git worktree.
type tree string

// git runs without the repository's hooks, and takes every path literally.
func (t tree) git(ctx context.Context, args ...string) (string, error) {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { // set when Whet itself runs in a git hook
		return strings.HasPrefix(v, "GIT_DIR=") || strings.HasPrefix(v, "GIT_INDEX_FILE=") || strings.HasPrefix(v, "GIT_WORK_TREE=")
	})
	git := []string{"git", "-c", "core.hooksPath=" + os.DevNull, "-c", "commit.gpgSign=false", "-c", "gc.auto=0", "--literal-pathspecs"}
	r, err := shell.Job{Args: append(git, args...), Dir: string(t), Env: env, Keep: maxOutput}.Run(ctx)
	if err == nil && r.Code != 0 {
		err = fmt.Errorf("git %s: %s", args[0], r.Failure())
	}
	return strings.TrimSuffix(r.Stdout, "\n"), err
}

func (t tree) run(ctx context.Context, args ...string) error {
	_, err := t.git(ctx, args...)
	return err
}

func (t tree) path(file string) string { return filepath.Join(string(t), filepath.FromSlash(file)) }

// dependencies are the ignored folders that linters and tests need, which a new worktree lacks.
var dependencies = []string{"node_modules", ".venv", "venv"}

// add makes a worktree at a commit, with links to the dependencies beside prefix and at the root.
func (t tree) add(ctx context.Context, at tree, commit, prefix string) error {
	if err := t.run(ctx, "worktree", "add", "--quiet", "--force", "--detach", string(at), commit); err != nil {
		return err
	}
	for _, name := range dependencies {
		for _, file := range []string{name, prefix + name} {
			if _, err := os.Stat(t.path(file)); err == nil {
				_ = os.Symlink(t.path(file), at.path(file)) // it is there already if git tracks it
			}
		}
	}
	return nil
}

func (t tree) reset(ctx context.Context, commit string) error {
	clean := []string{"clean", "-ffdq"}
	for _, name := range dependencies {
		clean = append(clean, "-e", name)
	}
	// Detached, since a worker may have checked out a branch, which a reset would then move.
	return errors.Join(t.run(ctx, "checkout", "--quiet", "--force", "--detach", commit), t.run(ctx, clean...))
}

// changed returns how each file differs from a commit: M, A, D or T.
func (t tree) changed(ctx context.Context, commit string) (map[string]string, error) {
	edited, err := t.git(ctx, "diff", "--name-status", "--no-renames", "-z", commit)
	if err != nil {
		return nil, err
	}
	changes := map[string]string{}
	for fields := strings.Split(edited, "\x00"); len(fields) > 1; fields = fields[2:] {
		changes[fields[1]] = fields[0]
	}
	added, err := t.git(ctx, "ls-files", "--others", "--exclude-standard", "-z")
	for file := range strings.SplitSeq(added, "\x00") {
		if file != "" && !slices.Contains(dependencies, filepath.Base(file)) {
			changes[file] = "A"
		}
	}
	return changes, err
}

// commit commits files as they are in the tree, and returns the commit.
func (t tree) commit(ctx context.Context, message string, files ...string) (string, error) {
	args := append([]string{"commit", "--quiet", "--allow-empty", "-m", message, "--"}, files...)
	if t.run(ctx, "var", "GIT_COMMITTER_IDENT") != nil {
		args = append([]string{"-c", "user.name=Whet", "-c", "user.email=whet@localhost"}, args...)
	}
	if err := t.run(ctx, args...); err != nil {
		return "", err
	}
	return t.git(ctx, "rev-parse", "HEAD")
}

// remove deletes worktrees, whatever has become of them or of ctx.
func (t tree) remove(ctx context.Context, folder string) error {
	ctx = context.WithoutCancel(ctx)
	trees, _ := os.ReadDir(folder) // it may be gone
	err := os.RemoveAll(folder)
	for _, at := range trees {
		_ = t.run(ctx, "worktree", "remove", "--force", filepath.Join(folder, at.Name())) // it may never have been registered
	}
	return err
}
