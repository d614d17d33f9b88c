package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"whet/internal/whettest"
)

// The linter reports each line that has the word BAD or HARD.
const (
	linter = `grep -n -E 'BAD|HARD' *.txt | grep -v noqa | sed -E 's/^([^:]+:[0-9]+):.*(BAD|HARD).*/\1:1: found it (\2)/' | grep . && exit 1 || exit 0`
	worker = `prompt=$(cat)
case $WHET_FILE in
crash*) exit 3 ;;
hang*) sleep 600 & echo $! >> "$HOME/sleepers"; wait ;;
suppress*) sed -i 's/$/ # noqa/' "$WHET_FILE" ;;
delete*) rm "$WHET_FILE" ;;
stray*) sed -i s/BAD/good/ "$WHET_FILE" clean.txt; echo more >> clean.txt ;;
breaks*) echo BROKEN > "$WHET_FILE" ;;
liar*) echo '{"type":"result","subtype":"success","is_error":true,"result":"out of credit"}'; sed -i s/BAD/good/ "$WHET_FILE"; exit ;;
*) sed -i s/BAD/good/ "$WHET_FILE"; case $prompt in *Restructure*) sed -i s/HARD/easy/ "$WHET_FILE" ;; esac ;;
esac
echo '{"type":"turn.completed","usage":{"input_tokens":90,"output_tokens":10}}'`
)

func git(t *testing.T, w *whettest.Whet, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@localhost"}, args...)...)
	cmd.Dir, cmd.Env = w.Home, w.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// withRepository commits a file with two findings for each name.
func withRepository(t *testing.T, names ...string) *whettest.Whet {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("a sweep needs git")
	}
	w := whettest.New(t)
	w.Env = append(w.Env, "TMPDIR="+t.TempDir())
	w.Write("clean.txt", "fine\n")
	for _, name := range names {
		w.Write(name+".txt", "one BAD\ntwo "+map[bool]string{true: "HARD", false: "BAD"}[strings.HasPrefix(name, "hard")]+"\n")
	}
	git(t, w, "init", "-q")
	git(t, w, "add", ".")
	git(t, w, "commit", "-qm", "Start")
	return w
}

func sweepArgs(flags ...string) []string {
	return append(append([]string{"sweep", "--worker", worker}, flags...), "--", "sh", "-c", linter)
}

func TestSweepKeepsOnlyRealFixes(t *testing.T) {
	t.Parallel()
	w := withRepository(t, "plain $(x)", "hard", "crash", "suppress", "delete", "stray", "breaks", "liar")
	w.Write("hard.txt", "my uncommitted work\n")
	result := whettest.JSON[whettest.Row](w, sweepArgs("--verify", "! grep -q BROKEN *.txt")...)
	if got := result.Str("fixed") + " " + result.Str("remaining"); got != "4 12" {
		t.Errorf("fixed and remaining: %s", got)
	}
	if got := git(t, w, "log", "--format=%s", "HEAD.."+result.Str("branch")); got != "Fix lint findings in plain $(x).txt\nFix lint findings in hard.txt" {
		t.Errorf("the branch has:\n%s", got)
	}
	if w.Read("hard.txt") != "my uncommitted work\n" || strings.Contains(git(t, w, "worktree", "list"), "\n") {
		t.Error("the checkout was touched, or a worktree is left")
	}
	whettest.Contains(t, w.Value("SELECT group_concat(file || ' ' || outcome || ' ' || reason, char(10)) FROM sweep_attempts WHERE round = 3"),
		"crash.txt crashed", "suppress.txt rejected the edit added a suppression", "delete.txt rejected the edit deleted",
		"stray.txt rejected the edit touched other files: clean.txt", "breaks.txt rejected the verify command failed", "liar.txt crashed the worker failed: out of credit")
	w.Want("SELECT group_concat(strategy) FROM (SELECT strategy FROM sweep_attempts WHERE file = 'hard.txt' ORDER BY round)", "standard,retry,restructure")
	w.Want("SELECT count(*) FROM conversations WHERE agent = 'sweep'", result.Str("attempts"))
	whettest.Contains(t, w.Run("patterns"), "suppression")

	again := whettest.JSON[whettest.Row](w, sweepArgs("--rounds", "1")...)
	w.Want("SELECT strategy || ' ' || outcome FROM sweep_attempts WHERE file = 'hard.txt' AND sweep_id = '"+again.Str("id")+"'", "restructure fixed")
	whettest.Contains(t, w.Run("sweep", "observe"), "HARD", "TOKENS PER FIX", again.Str("id"))
}

func TestUnreadableLintIsNeverAllFixed(t *testing.T) {
	t.Parallel()
	w := withRepository(t, "a")
	for _, script := range []string{"echo 'Oops! Something went wrong'", "exit 2", `echo '[{"filePath":'`, `echo '{"results":[]}'`} {
		wantFailure(t, w.Try("", "sweep", "--worker", "true", "--", "sh", "-c", script), 1, "cannot read the linter's output")
	}
	result := whettest.JSON[whettest.Row](w, "sweep", "--worker", worker, "--", "sh", "-c", "grep -q good a.txt && exit 2; "+linter)
	if result.Str("fixed") != "0" {
		t.Errorf("an edit after which the linter crashed counts as a fix: %v", result)
	}
}

func TestSweepStopsAndResumes(t *testing.T) {
	t.Parallel()
	w := withRepository(t, "a", "b", "c", "hang")
	whettest.Contains(t, w.Run(sweepArgs("--dry-run")...), "8 findings in 4 files")
	whettest.Contains(t, w.Run(sweepArgs("--max-attempts", "2")...), "Fixed 4 of 8", "the budget is used")

	cmd := w.Command("sweep", "--resume")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	whettest.Eventually(t, "only the hanging worker is left", func() bool {
		_, err := os.Stat(filepath.Join(w.Home, "sleepers"))
		return err == nil && w.Value("SELECT fixed FROM sweeps") == "6"
	})
	_ = cmd.Process.Signal(os.Interrupt)
	if err := cmd.Wait(); err == nil {
		t.Error("an interrupted sweep exits 0")
	}
	whettest.Eventually(t, "the worker's child is gone", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%s/stat", strings.TrimSpace(w.Read("sleepers"))))
		return !strings.Contains(string(stat), "(sleep) S")
	})
	if trees := git(t, w, "worktree", "list"); strings.Contains(trees, "\n") {
		t.Errorf("worktrees are left:\n%s", trees)
	}
	whettest.Contains(t, w.Run("sweep", "--resume", "--worker", `sed -i s/BAD/good/ "$WHET_FILE"`), "Fixed 8 of 8", "4 attempts")
}

func TestSweepOfFilesUnderAWrapper(t *testing.T) {
	t.Parallel()
	w := withRepository(t, "a", "b")
	result := whettest.JSON[whettest.Row](w, "sweep", "--prompt", "Sign it.", "--wrapper", "env WRAPPED=yes",
		"--worker", `grep -q "In a.txt: Sign it." && echo "$WRAPPED" >> "$WHET_FILE"; true`, "a.txt", "b.txt")
	whettest.Contains(t, result.Str("fixed")+result.Str("remaining")+git(t, w, "show", result.Str("branch")+":a.txt"), "11one", "\nyes")
}

func TestSweepRunsUncommittedScriptsAndEditsNoUncommittedFile(t *testing.T) {
	t.Parallel()
	w := withRepository(t, "plain")
	w.Write("lint.sh", linter)
	w.Write("work.sh", worker)
	w.Write("verify.sh", "true")
	if r := whettest.JSON[whettest.Row](w, "sweep", "--worker", "sh work.sh", "--verify", "sh ./verify.sh", "--", "sh", "lint.sh"); r.Str("fixed") != "2" {
		t.Errorf("with uncommitted scripts: %v", r)
	}
	w.Write("draft.txt", "mine\n")
	w.Try("", "sweep", "--worker", "true", "--", "rm", "draft.txt")
	if w.Read("draft.txt") != "mine\n" {
		t.Error("the linter's argument led to the checkout")
	}
}

func TestSweepLiftsTheLimitsOfGolangciLint(t *testing.T) {
	t.Parallel()
	w := withRepository(t, "a", "b", "c")
	capped := w.Write("golangci-lint", "#!/bin/sh\nn=3; case $* in *max-same-issues=0*) n=99 ;; esac\n("+linter+") | head -$n\n")
	if err := os.Chmod(capped, 0o700); err != nil {
		t.Fatal(err)
	}
	if r := whettest.JSON[whettest.Row](w, "sweep", "--worker", worker, "--", "./golangci-lint", "run"); r.Str("fixed") != "6" || r.Str("remaining") != "0" {
		t.Errorf("got %v", r)
	}
}
