package main

import (
	"os"
	"path/filepath"
	"testing"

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
}
