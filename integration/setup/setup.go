// Package setup installs the real clients, engines and peers that integration tests and benchmarks run.
// Each is installed once, below the user's cache folder, and test processes may ask for the same one at once.
package setup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// Once returns the folder that install has filled. A different spec gets a folder of its own.
func Once(t testing.TB, name string, spec []string, install func(dir string) error) string {
	t.Helper()
	dir, err := once(name, spec, install)
	if err != nil {
		t.Fatalf("install %s: %v", name, err)
	}
	return dir
}

func once(name string, spec []string, install func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(strings.Join(spec, "\n")))
	dir := filepath.Join(cache, "whet-integration", name+"-"+hex.EncodeToString(sum[:4]))
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	done := filepath.Join(dir, ".installed")
	if _, err := os.Stat(done); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil { // what an interrupted install left
		return "", err
	}
	fmt.Fprintln(os.Stderr, "installing", name, "in", dir)
	if err := install(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(done, nil, 0o600)
}

// Run runs an installer with the caller's environment, which has the registries' settings. An error holds its output.
func Run(name string, args ...string) error {
	if out, err := exec.CommandContext(context.Background(), name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(name), err, out)
	}
	return nil
}

// Python returns the interpreter of a virtual environment that has the packages, each given as NAME==VERSION.
func Python(t testing.TB, name string, packages ...string) string {
	t.Helper()
	dir := Once(t, "python-"+name, packages, func(dir string) error {
		if err := Run("python3", "-m", "venv", dir); err != nil {
			return err
		}
		return Run(filepath.Join(dir, "bin", "pip"), append([]string{"install", "--quiet", "--no-compile"}, packages...)...)
	})
	return filepath.Join(dir, "bin", "python")
}

// Conda returns the prefix, with its programs in bin, that has conda-forge's packages, each given as NAME=VERSION.
func Conda(t testing.TB, name string, packages ...string) string {
	t.Helper()
	return Once(t, "conda-"+name, packages, func(dir string) error {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return errors.New("micromamba is not on PATH; install it, then run the tests again")
		}
		return Run("micromamba", append([]string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "-c", "conda-forge"}, packages...)...)
	})
}
