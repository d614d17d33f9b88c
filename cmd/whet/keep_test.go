package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whet/internal/whettest"
)

// filesWith lists the workspace's files that hold text. Messages under 200 bytes are stored uncompressed.
func filesWith(t *testing.T, w *whettest.Whet, text string) (found []string) {
	t.Helper()
	err := filepath.WalkDir(w.Dir, func(path string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); err == nil && !entry.IsDir() && strings.Contains(string(data), text) {
			found = append(found, filepath.Base(path))
		}
		return nil // a server's files come and go
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestForgetLeavesNoTrace(t *testing.T) {
	t.Parallel()
	w, upstream := whettest.New(t), whettest.NewUpstream(t, saysFine)
	var lines string
	for i, row := range [][2]string{{"u1", "zanzibar"}, {"u2", "lisbon"}, {"u1", "zanzibar again"}} {
		lines += fmt.Sprintf(`{"agent":"reed","user":%q,"channel":"dm-%[1]s","timestamp":"2026-03-0%dT10:00:00Z","user_message":"I live in %s","response":"<think>%[3]s</think>Noted."}`+"\n", row[0], i+1, row[1])
	}
	log := w.Write("log.jsonl", lines)
	w.Run("import", log)
	w.Run("cycle")
	w.Run("rules", "add", "Mention zanzibar.", "--audience", "user:u1")
	w.Run("observe", "--agent", "reed")
	w.Run("inspect", w.Value("SELECT id FROM turns WHERE user = 'u1'"))
	w.Try("", "review")
	w.Want("SELECT count(*) FROM reviews WHERE markdown LIKE '%zanzibar%'", "1")
	w.Run("backup", "copy")
	server := w.Serve("--upstream", "local="+upstream.URL)
	ask := func(user, text string) {
		server.Do("POST", "/proxy/reed/local/v1/chat/completions", `{"messages":[`+whettest.Say("user", text)+`]}`, "X-Whet-User", user)
	}
	ask("u1", "zanzibar, live")
	ask("u1", "Hello")
	if len(filesWith(t, w, "zanzibar")) < 3 {
		t.Fatalf("the text is only in %v, so this test shows too little", filesWith(t, w, "zanzibar"))
	}

	whettest.Contains(t, w.Run("forget", "--user", "u1"), "4 conversations", "1 change", filepath.Join(w.Home, "copy"))
	if found := filesWith(t, w, "zanzibar"); len(found) > 0 {
		t.Errorf("after forget it is in %v", found)
	}
	whettest.Contains(t, w.Run("import", log), "Left out 2 turns of forgotten conversations")
	if found := filesWith(t, w, "zanzibar"); len(found) > 0 {
		t.Errorf("after importing again it is in %v", found)
	}
	if len(filesWith(t, w, "lisbon")) == 0 {
		t.Error("another user's text is gone too")
	}
	whettest.Contains(t, w.Run("search", "lisbon"), "lisbon")
	ask("u2", "Hello") // the proxy had stored this text once
	w.Want("SELECT group_concat(query) FROM (SELECT query FROM turns ORDER BY started_at)", "I live in lisbon,Hello")
	w.Want("SELECT sum(signals) FROM patterns WHERE kind = 'leak'", "1")
	wantFailure(t, w.Try("", "versions", "restore", "1"), 1, "already runs with")
	wantFailure(t, w.Try("", "forget", "--conversation", "none"), 1, "not found")
}

func TestPruneKeepsWhatIsCited(t *testing.T) {
	t.Parallel()
	w := withExamples(t, "")
	w.Run("replay", "--save", w.Value("SELECT id FROM turns WHERE query LIKE '%stew%'"))
	cited := w.Value(`SELECT count(DISTINCT conversation_id) + 1 + 3 FROM signals
		WHERE pattern_id IN (SELECT pattern_id FROM changes)`) // the saved turn's, and a passed run of three tasks
	w.Run("prune", "--older-than", "1ms", "--dry-run")
	w.Want("SELECT count(*) FROM conversations", "46")
	pruned := whettest.JSON[struct {
		Before int `json:"bytes_before"`
		After  int `json:"bytes_after"`
	}](w, "prune", "--max-size", "1KB")
	w.Want("SELECT count(*) FROM conversations", cited)
	w.Want("SELECT count(*) FROM signals WHERE kind = 'extra_action'", "4")
	if info, err := os.Stat(filepath.Join(w.Dir, "whet.db")); err != nil || pruned.After >= pruned.Before || int(info.Size()) != pruned.After {
		t.Errorf("%+v, %v, %v", pruned, info, err)
	}
	w.Want("SELECT count(*) FROM calls WHERE response IS NULL", "0")
	w.Run("inspect", w.Value("SELECT turn_id FROM signals WHERE kind = 'tool_error'"), "--out", "turn")
	whettest.Contains(t, w.Read("turn/003-system-prompt.txt"), "support agent")
}

func TestBackupWhileServingRestores(t *testing.T) {
	t.Parallel()
	w, upstream := withExamples(t, "agents: {bookshop: {holdback: 0}}"), whettest.NewUpstream(t, saysFine)
	w.Run("changes", "approve", changeAbout(w, "YYYY-MM-DD"))
	server := w.Serve("--upstream", "local="+upstream.URL)
	server.Do("POST", "/proxy/bookshop/local/v1/chat/completions", `{"messages":[`+whettest.Say("user", "Just now")+`]}`)
	w.Write(".whet/taxonomy.yaml", w.Run("review", "taxonomy"))
	w.Run("backup", "copy")
	wantFailure(t, w.Try("", "backup", "restore", "copy"), 1, "is in use")
	server.Kill()
	w.Run("--dir", "from-live", "backup", "restore", w.Dir) // whose latest rows are only in its write-ahead log
	whettest.Contains(t, w.Run("--dir", "from-live", "sql", "SELECT query FROM turns"), "Just now")
	calls := w.Value("SELECT count(*) FROM calls")
	if err := os.RemoveAll(w.Dir); err != nil {
		t.Fatal(err)
	}
	w.Run("backup", "restore", "copy")
	w.Want("SELECT count(*) FROM calls", calls)
	w.Want("SELECT count(*) FROM changes WHERE author = 'file'", "0")
	whettest.Contains(t, w.Run("context", "--agent", "bookshop")+w.Read(".whet/whet.yaml")+w.Read(".whet/taxonomy.yaml"), "YYYY-MM-DD", "holdback", "formulaic")
	err := filepath.WalkDir(w.Dir, func(path string, entry fs.DirEntry, err error) error {
		if info, _ := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
