package logs

import (
	"path/filepath"
	"strings"
	"testing"

	"whet/internal/store"
	"whet/internal/whettest/fixture"
	"whet/internal/workspace"
)

// traffic gives conversations, calls, tool calls and tool errors.
const traffic = `SELECT (SELECT count(*) FROM conversations) || ' ' || (SELECT count(*) FROM calls) || ' ' ||
	count(*) || ' ' || count(nullif(is_error, 0)) FROM tool_calls`

// tokenSums gives input and output tokens.
const tokenSums = "SELECT sum(input_tokens) || ' ' || sum(output_tokens) FROM calls"

// logFolder holds logs, and has a workspace to read them into.
type logFolder struct {
	*fixture.Workspace
	t    *testing.T
	root string
}

func newFolder(t *testing.T) logFolder { return logFolder{fixture.New(t, ""), t, t.TempDir()} }

func (f logFolder) Write(name, text string) string {
	f.t.Helper()
	path := filepath.Join(f.root, name)
	fixture.Check(f.t, workspace.WriteFile(path, []byte(text)))
	return path
}

// read imports a path. Nothing may be skipped, but for the licences and notes beside public logs.
func (f logFolder) read(path string) Report {
	f.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.root, path)
	}
	report := fixture.Must(Import(f.t.Context(), f.Store, f.Config, []string{path}, Options{}))(f.t)
	if report.Damaged > 0 || len(report.Skipped) > 0 && strings.HasPrefix(path, f.root) {
		f.t.Errorf("skipped %+v", report.Skipped)
	}
	return report
}

func (f logFolder) readAgain(path string) {
	f.t.Helper()
	if added := f.read(path).Added; added != (store.Added{}) {
		f.t.Errorf("reading %s again added %+v", path, added)
	}
}
