package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestFindPrefersTheFlagThenTheVariableThenTheNearestFolder(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	deep := filepath.Join(home, "a", "b")
	if err := errors.Join(os.MkdirAll(deep, 0o700), Dir(filepath.Join(home, folder)).Create()); err != nil {
		t.Fatal(err)
	}
	t.Chdir(deep)
	for _, c := range [][3]string{{"", "", folder}, {"", "set", "a/b/set"}, {"given", "set", "a/b/given"}} {
		t.Setenv("WHET_DIR", c[1])
		if got, err := Find(c[0]); err != nil || string(got) != filepath.Join(home, c[2]) {
			t.Errorf("%q: got %s, %v", c, got, err)
		}
	}
}

func TestEveryAgentHasAFolderOfItsOwnInside(t *testing.T) {
	d, seen := Dir(t.TempDir()), map[string]bool{}
	for _, name := range []string{"reed", "..", ".", "../reed", "a/b", `a\b`, "a b", "", "con", "NUL.txt", "a.", "葦"} {
		path := d.Agent(name)
		if filepath.Dir(path) != d.Path("agents") || seen[path] || deviceName.MatchString(filepath.Base(path)) {
			t.Errorf("%q is in %s", name, path)
		}
		seen[path] = true
	}
	if !seen[d.Path("agents", "reed")] || !seen[d.Path("agents", "葦")] {
		t.Error("a plain name was respelled")
	}
}

func TestTextReadsTheSameHoweverItWasSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "identity.md")
	for _, saved := range []string{"é\nb", "\ufeffé\r\nb", "é\rb", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00"} {
		written := WriteFile(path, []byte(saved))
		if got, err := ReadText(path); errors.Join(written, err) != nil || got != "é\nb" {
			t.Errorf("%q: got %q, %v, %v", saved, got, written, err)
		}
	}
}

func TestGenerateTouchesAFileOnlyToChangeIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "rules.md")
	generate := func(text string) os.FileInfo {
		if err := Generate(path, text); err != nil {
			t.Fatal(err)
		}
		info, _ := os.Stat(path) // nil for a file that is gone
		return info
	}
	if first := generate("a"); !os.SameFile(first, generate("a")) || generate("bb").Size() != 2 {
		t.Error("the same text was written again, or new text was not")
	}
	if removed, absent := generate(""), generate(""); removed != nil || absent != nil {
		t.Error("empty text left a file")
	}
}

func TestALockHasOneHolder(t *testing.T) {
	d := Dir(t.TempDir())
	unlock, err := d.Lock(t.Context(), "cycle")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, tried := d.TryLock("cycle")
	if _, waited := d.Lock(ctx, "cycle"); !errors.Is(tried, ErrLocked) || !errors.Is(waited, ctx.Err()) {
		t.Errorf("while it is held: %v and %v", tried, waited)
	}
	unlock()
	if unlock, err = d.TryLock("cycle"); err != nil {
		t.Fatal(err)
	}
	unlock()
}

func TestATokenIsKeptUnlessTheEnvironmentGivesOne(t *testing.T) {
	d := Dir(t.TempDir())
	token := func(role string) string {
		token, err := d.Token(t.Context(), role)
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	t.Setenv("WHET_OPERATOR_TOKEN", "")
	t.Setenv("WHET_AGENT_TOKEN", "")
	if first := token("operator"); first != token("operator") || first == token("agent") {
		t.Error("a token changed, or two roles share one")
	}
	t.Setenv("WHET_AGENT_TOKEN", "given")
	if got := token("agent"); got != "given" {
		t.Errorf("got %s", got)
	}
}
