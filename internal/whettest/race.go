package whettest

import (
	"os"
	"path/filepath"
	"testing"
)

// buildFlags are for the binary under test. It needs no debug information, which doubles the time of the link.
func buildFlags() []string {
	flags := []string{"-buildvcs=false", "-ldflags=-s -w"}
	if Race {
		// SQLite is translated C, and many times slower under the detector. Its driver must not be spared too:
		// the linker could take that package's copy of sync.Map's generic code, and every use would look like a race.
		flags = append(flags, "-race", "-gcflags=modernc.org/...=-race=false", "-gcflags=modernc.org/sqlite=",
			"-gcflags=modernc.org/sqlite/vtab=")
	}
	return flags
}

// watchForRaces returns the setting under which a race in any process fails the test, even in one that is killed.
func watchForRaces(t testing.TB) string {
	dir := t.TempDir()
	t.Cleanup(func() { // after the processes have ended, since they start later
		reports, _ := os.ReadDir(dir)
		for _, report := range reports {
			text, _ := os.ReadFile(filepath.Join(dir, report.Name()))
			t.Errorf("the binary has a race:\n%s", text)
		}
	})
	return "GORACE=atexit_sleep_ms=0 log_path='" + filepath.Join(dir, "race") + "'"
}

// Bulk marks a test that is about the size of its data. The race detector would only make it slow, and so skips it.
func Bulk(t testing.TB) {
	t.Helper()
	if Race {
		t.Skip("bulk data runs without the race detector")
	}
}
