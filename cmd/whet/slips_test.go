package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"whet/internal/whettest"
)

func TestHookInstallSaysWhatItWillGive(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	whettest.Contains(t, w.Try("", "hook", "install", "--dry-run").Stderr, w.Dir, "is empty", "--dir")
	if _, err := os.Stat(w.Dir); err == nil {
		t.Error("a dry run made a workspace")
	}
	namesake := filepath.Base(w.Home)
	w.Run("rules", "add", "--agent", namesake, rigRule)
	whettest.Contains(t, w.Try("", "hook", "install").Stderr, "from another path", "--agent "+namesake)
	whettest.Contains(t, w.Try("", "hook", "install", "--agent", namesake).Stderr, "1 applied change")
}

func TestSlipsAreNamed(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	wantFailure(t, w.Try("", "forget", "--user", "mira"), 1, "no workspace")
	importLines(w, said("reed", "mira", 1, "Hi", "Howdy.", ""))
	wantFailure(t, w.Try("", "forget", "--user", "Mira"), 1, "nothing was erased", `"mira"`)
	whettest.Contains(t, w.Run("forget", "--user", "kael"), "Nothing was erased")
	w.Want("SELECT count(*) FROM turns", "1")
	wantFailure(t, w.Try("", "gate", "--agent", "red"), 0, "no agent was named red", "there are reed")
	wantFailure(t, w.Try("", "pending", "answer", "Done.", "--gate", "if then ("), 2, "not valid for sh")
	wantFailure(t, w.Try("", "completion", "nosuchshell"), 2, "nosuchshell")
	whettest.Contains(t, w.Run("completion", "bash"), "__start_whet")
	whettest.Contains(t, w.Serve().Do("POST", "/v1/chat/completions", hello).Body, "/proxy/my-agent/openai/v1")
	w.Write("cut/whet.db", "not a database, and long enough to be taken for the start of one, if it had been one at all, which it is not")
	wantFailure(t, w.Try("", "--dir", "new", "backup", "restore", "cut"), 1, "the backup", "use another")
	w.Run("backup", "torn")
	whole := w.Read("torn/whet.db")
	w.Write("torn/whet.db", whole[:len(whole)/2]+strings.Repeat("x", 16<<10)+whole[len(whole)/2+16<<10:])
	wantFailure(t, w.Try("", "--dir", "new", "backup", "restore", "torn"), 1, "the backup", "use another")
}

func TestStdinIsReadAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Say café.\r\n")
	w.Try(text, "rules", "add", "--agent", "reed", "-")
	w.Want("SELECT text FROM changes", "Say café.")
}

func TestOneInterruptEndsACommandThatWaitsForStdin(t *testing.T) {
	t.Parallel()
	cmd := whettest.New(t).Command("group")
	stdin, _ := cmd.StdinPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(stdin, strings.Repeat("more than a pipe holds\n", 20_000)) // so it has begun to read
	_ = cmd.Process.Signal(os.Interrupt)
	// Stdin stays open, since its end could overtake the signal. The limit only ends a test that has failed.
	limit := time.AfterFunc(time.Minute, func() { _ = stdin.Close() })
	if cmd.Wait() == nil || !limit.Stop() {
		t.Error("it ignored the interrupt")
	}
}

func TestAShellCompletesNamesAndIDs(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	if got := w.Run("__complete", "changes", "approve", ""); got != ":4\n" {
		t.Errorf("with no workspace: %q", got)
	}
	importLines(w, said("reed", "mira", 1, "Hi", "Howdy.", ""), said("$(date)", "mira", 1, "Hi", "Howdy.", ""))
	w.Run("rules", "add", "--agent", "reed", "Be brief.")
	whettest.Contains(t, w.Run("__complete", "changes", "revert", ""), w.Value("SELECT id FROM changes")+"\tapplied")
	if got := w.Run("__complete", "patterns", "--agent", ""); got != "reed\n:4\n" {
		t.Errorf("agents: %q", got)
	}
}
