package sweep

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"whet/integration/setup"
	"whet/internal/whettest"
)

func TestMain(m *testing.M) { whettest.Main(m) }

// source has an unused import, which ruff fixes itself, and three findings that it does not.
const source = `import os


def parse(text):
    if text == None:
        return 0
    try:
        return int(text)
    except:
        if text == None:
            return 1
`

func run(t *testing.T, w *whettest.Whet, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = w.Home, append(slices.Clone(w.Env), "GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@localhost", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@localhost")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v: %s", args, err, out)
	}
	return string(out)
}

func commit(t *testing.T, w *whettest.Whet) {
	t.Helper()
	run(t, w, "git", "init", "-q")
	run(t, w, "git", "add", ".")
	run(t, w, "git", "commit", "-qm", "Start")
}

func TestSweepWithRuff(t *testing.T) {
	python, w := setup.Python(t, "ruff", "ruff==0.14.0"), whettest.New(t)
	for i := range 100 {
		kind, text := "plain", source
		if i < 10 {
			kind = []string{"hang", "crash", "crash", "stall", "stall", "suppress", "suppress", "mangle", "mangle", "mangle"}[i]
		} else if i%4 == 0 { // only a restructuring fixes this
			text += "\n\ndouble = lambda n: 2 * n\n"
		}
		w.Write(fmt.Sprintf("src/%s_%d.py", kind, i), text)
	}
	commit(t, w)
	script, _ := filepath.Abs("worker.py")
	ruff := []string{filepath.Join(filepath.Dir(python), "ruff"), "check", "--no-cache", "--select", "E7,F", "--output-format"}
	var attempts [2]int
	for i, format := range []string{"sarif", "concise"} {
		result := whettest.JSON[whettest.Row](w, append(append([]string{"sweep", "--worker", python + " -S " + script, "--timeout", "5s", "--"}, ruff...), format)...)
		t.Log(result)
		run(t, w, "git", "checkout", "-q", result.Str("branch"))
		left := strings.Count(run(t, w, append(ruff, "concise", "--exit-zero", "--ignore-noqa")...), ".py:")
		run(t, w, "git", "checkout", "-q", "-")
		if got, want := result.Str("findings")+" "+result.Str("fixed_by_linter")+" "+result.Str("remaining"), "422 100 30"; got != want || left != 30 {
			t.Errorf("%s: findings, fixed by ruff and remaining are %s, want %s; ruff finds %d on the branch", format, got, want, left)
		}
		if commits := strings.TrimSpace(run(t, w, "git", "rev-list", "--count", "HEAD.."+result.Str("branch"))); commits != "100" {
			t.Errorf("%s commits", commits)
		}
		attempts[i], _ = strconv.Atoi(result.Str("attempts"))
	}
	if attempts[1] >= attempts[0] {
		t.Errorf("the sweeps took %v attempts", attempts)
	}
	w.Want("SELECT group_concat(DISTINCT tokens) FROM sweep_attempts WHERE outcome = 'fixed'", "1000")
	t.Log(w.Run("sweep", "observe"))
}

func TestSandboxConfinesAWorker(t *testing.T) {
	if err := exec.Command("bwrap", "--ro-bind", "/", "/", "--proc", "/proc", "--unshare-pid", "true").Run(); err != nil {
		t.Skip("bubblewrap does not run here: ", err)
	}
	w := whettest.New(t)
	w.Write("page.md", "text\n")
	commit(t, w)
	w.Write("private.txt", "on disk")
	w.Env = append(w.Env, "MY_KEY=named", "OTHER=unnamed")
	result := whettest.JSON[whettest.Row](w, "sweep", "--sandbox", "--env", "MY_KEY", "--prompt", "Report.", "page.md", "--worker",
		`touch "$HOME/outside"; echo "key=$MY_KEY other=$OTHER file=$(cat "$HOME/private.txt")." >> "$WHET_FILE"`)
	whettest.Contains(t, run(t, w, "git", "show", result.Str("branch")+":page.md"), "key=named other= file=.")
	if _, err := os.Stat(filepath.Join(w.Home, "outside")); err == nil {
		t.Error("the worker wrote outside its worktree")
	}
}
