package sweep

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"whet/internal/shell"
)

// passed are the variables that reach a sandboxed worker, besides those that the operator names.
var passed = []string{"PATH", "HOME", "LANG", "TERM",
	"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_BASE_URL", "CODEX_API_KEY"}

// confine returns a worker's arguments and environment. Keys travel in the environment only, never in arguments or files.
func (s *Sweeper) confine(t tree, args []string) (confined, env []string) {
	env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return name == "WHET_OPERATOR_TOKEN" || s.Sandbox && !slices.Contains(passed, name) && !slices.Contains(s.Env, name)
	})
	switch {
	case s.Wrapper != "":
		return slices.Concat(shell.Line(s.Wrapper+` "$@"`), []string{"wrapper"}, args), env
	case !s.Sandbox:
		return args, env
	}
	confined = []string{"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"}
	home, _ := os.UserHomeDir() // without one there is none to hide
	for _, hidden := range []string{"/tmp", home} {
		if info, err := os.Stat(hidden); err == nil && info.IsDir() && hidden != "/" {
			confined = append(confined, "--tmpfs", hidden)
		}
	}
	// The worker's own program may live in those folders, and git needs the repository's objects.
	needed := append(filepath.SplitList(os.Getenv("PATH")), s.repo.path(".git"))
	for word := range strings.FieldsSeq(args[len(args)-1]) {
		if program, err := exec.LookPath(word); err == nil {
			word, _ = filepath.EvalSymlinks(program)
		}
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() {
			needed = append(needed, word)
		}
	}
	for _, name := range dependencies {
		needed = append(needed, s.repo.path(name), s.repo.path(s.state.Prefix+name))
	}
	for _, path := range needed {
		if filepath.IsAbs(path) && path != home && (strings.HasPrefix(path, "/tmp/") || home != "" && strings.HasPrefix(path, home+"/")) {
			confined = append(confined, "--ro-bind-try", path, path)
		}
	}
	return slices.Concat(confined, []string{"--tmpfs", string(s.Dir), "--bind", string(t), string(t), "--chdir", t.path(s.state.Prefix), "--"}, args), env
}
