package backup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"whet/internal/keep/backup"
	"whet/internal/store"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/workspace"
)

func TestBackupRemovesWhatAKilledOneLeftLongAgo(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	old, recent := filepath.Dir(w.Write("../.whet-copy-1/whet.db",
		"")), filepath.Dir(w.Write("../.whet-copy-2/whet.db", ""))
	if err := os.Chtimes(old, time.Time{}, time.Now().AddDate(0, 0, -2)); err != nil {
		t.Fatal(err)
	}
	fixture.Must(backup.Write(t.Context(), w.Dir, w.Store, w.Dir.Path("../copy")))(t)
	if left, _ := filepath.Glob(w.Dir.Path("..", ".whet-copy-*")); !slices.Equal(left, []string{recent}) {
		t.Errorf("left %q", left)
	}
}

func TestBackupFollowsLinks(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	w.Write("../repository/prompts/critic.md", "Be strict.")
	w.Write("../repository/reed/identity.md", "You are Reed.")
	w.Write("agents/maren/identity.md", "You are Maren.")
	for link, target := range map[string]string{
		".whet/prompts": "repository/prompts", ".whet/agents/reed": "repository/reed",
		"repository/reed/.#identity.md": "gone", "repository/reed/again": "repository/reed",
		"repository/reed/home": ".",
	} {
		if err := os.Symlink(w.Dir.Path("..", target), w.Dir.Path("..", link)); err != nil {
			t.Fatal(err)
		}
	}
	fixture.Must(backup.Write(t.Context(), w.Dir, w.Store, w.Dir.Path("../copy")))(t)
	whettest.Contains(t, w.Read("../copy/prompts/critic.md"), "Be strict.")
	whettest.Contains(t, w.Read("../copy/agents/reed/identity.md"), "You are Reed.")
	if endless, _ := filepath.Glob(w.Dir.Path("..", "copy/agents/reed/*/*")); len(endless) > 0 {
		t.Errorf("the backup has %q", endless)
	}
}

func TestRestoreTakesOnlyASoundBackupAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	w.Add(fixture.Conversation{Turns: fixture.Chat("Hello", "Howdy.")})
	saved := workspace.Dir(fixture.Must(backup.Write(t.Context(), w.Dir, w.Store, w.Dir.Path("../copy")))(t))
	whettest.Contains(t, fmt.Sprint(backup.Restore(t.Context(), saved, w.Dir)), "is in use")

	to := workspace.Dir(w.Dir.Path("../restored"))
	fixture.Check(t, backup.Restore(t.Context(), saved, to))
	st := fixture.Must(store.Open(t.Context(), to.Database()))(t)
	defer func() { _ = st.Close() }()
	if got := fixture.Must(store.Value[string](t.Context(), st, "SELECT response FROM turns"))(t); got != "Howdy." {
		t.Errorf("the restored turn says %q", got)
	}

	fixture.Check(t, os.Truncate(saved.Database(), 0))
	other := workspace.Dir(w.Dir.Path("../other"))
	whettest.Contains(t, fmt.Sprint(backup.Restore(t.Context(), saved, other)), "is damaged")
	if other.Exists() {
		t.Error("a damaged backup left a workspace")
	}
}
