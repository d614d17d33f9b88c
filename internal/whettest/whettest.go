// Package whettest runs the real binary for tests, with a scratch home and none of the machine's variables.
package whettest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Binary is the path of the program under test, once Main has built it.
var Binary string

// Main builds the binary, runs the tests and exits. Call it from TestMain.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "whettest-")
	if err == nil {
		Binary = filepath.Join(dir, "whet")
		build := exec.Command("go", append([]string{"build", "-o", Binary}, append(buildFlags(), "./cmd/whet")...)...)
		build.Dir = Root()
		build.Stderr = os.Stderr
		err = build.Run()
	}
	code := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, "build whet:", err)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// Root returns the project's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Data returns a path among the public logs, and skips the test where those are absent.
func Data(t testing.TB, names ...string) string {
	t.Helper()
	dir := filepath.Join(Root(), "..", "shared", "data")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("the public logs are not in ../shared/data")
	}
	return filepath.Join(append([]string{dir}, names...)...)
}

// The tokens of every workspace under test.
const (
	OperatorToken = "operator-token-for-tests"
	AgentToken    = "agent-token-for-tests"
)

// Whet is the program with a workspace of its own.
type Whet struct {
	t    testing.TB
	Home string // also the working directory
	Dir  string // the workspace
	Env  []string
	// Process, if set, changes how commands start, such as under which user.
	Process *syscall.SysProcAttr
}

// New returns a Whet whose workspace does not exist yet.
func New(t testing.TB) *Whet {
	home := t.TempDir()
	dir := filepath.Join(home, ".whet")
	w := &Whet{t: t, Home: home, Dir: dir, Env: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "WHET_DIR=" + dir,
		"WHET_OPERATOR_TOKEN=" + OperatorToken, "WHET_AGENT_TOKEN=" + AgentToken}}
	if Race {
		w.Env = append(w.Env, watchForRaces(t))
	}
	return w
}

// Write makes a file below Home, and returns its path.
func (w *Whet) Write(name, text string) string {
	w.t.Helper()
	path := filepath.Join(w.Home, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		w.t.Fatal(err)
	}
	return path
}

// Read returns a file below Home.
func (w *Whet) Read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.Home, name))
	if err != nil {
		w.t.Fatal(err)
	}
	return string(data)
}

// Config writes whet.yaml.
func (w *Whet) Config(yaml string) { w.Write(".whet/whet.yaml", yaml) }

// Command returns a command that has not been started.
func (w *Whet) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(Binary, args...)
	cmd.Dir = w.Home
	cmd.Env = w.Env
	cmd.SysProcAttr = w.Process
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Try runs a command that may fail.
func (w *Whet) Try(stdin string, args ...string) Result {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := w.Command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs a command that must succeed, and returns its stdout.
func (w *Whet) Run(args ...string) string {
	w.t.Helper()
	r := w.Try("", args...)
	if r.Code != 0 {
		w.t.Fatalf("whet %q exited %d:\n%s%s", args, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Row is one JSON object that a command printed.
type Row map[string]any

// Str returns a field as text, with null as "".
func (r Row) Str(name string) string {
	if r[name] == nil {
		return ""
	}
	return fmt.Sprint(r[name])
}

// JSON runs a command with --json and decodes what it prints.
func JSON[T any](w *Whet, args ...string) (value T) {
	w.t.Helper()
	out := w.Run(append([]string{"--json"}, args...)...)
	dec := json.NewDecoder(strings.NewReader(out))
	dec.UseNumber()
	if err := dec.Decode(&value); err != nil {
		w.t.Fatalf("whet %q printed %q: %v", args, out, err)
	}
	return value
}

// Rows runs a command that prints a list.
func (w *Whet) Rows(args ...string) []Row {
	w.t.Helper()
	return JSON[[]Row](w, args...)
}

// Value runs a query that gives one value, and returns it as text.
func (w *Whet) Value(query string) string {
	w.t.Helper()
	return w.Rows("sql", "SELECT ("+query+") AS value")[0].Str("value")
}

// Want checks the value of a query.
func (w *Whet) Want(query, want string) {
	w.t.Helper()
	if got := w.Value(query); got != want {
		w.t.Errorf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

// Contains checks that text has every one of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// Eventually waits until done reports true. The limit is only there to end a test that has failed.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for asked := time.Now(); !done(); asked = time.Now() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		// To ask often means to start a process, which would take the processor from what is waited for.
		time.Sleep(min(5*time.Millisecond+4*time.Since(asked), 300*time.Millisecond))
	}
}
