package fleet

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"whet/integration/setup"
	"whet/internal/whettest"
)

func TestMain(m *testing.M) { whettest.Main(m) }

// until is whettest.Eventually with the patience that two JVMs on a small machine need.
func until(t testing.TB, what string, state func() (got string, done bool)) {
	t.Helper()
	for deadline := time.Now().Add(4 * time.Minute); ; time.Sleep(400 * time.Millisecond) {
		got, done := state()
		if done {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s; last saw: %s", what, got)
		}
	}
}

// engine is a running JVM.
type engine struct {
	cmd *exec.Cmd
	log string
}

func startEngine(t testing.TB, args ...string) *engine {
	t.Helper()
	script := filepath.Join(whettest.Root(), "deploy", "engines.sh")
	if err := setup.Run(script, "fetch"); err != nil {
		t.Fatal(err)
	}
	log, err := os.CreateTemp(t.TempDir(), "engine")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	e := &engine{exec.Command(script, args...), log.Name()}
	e.cmd.Stdout, e.cmd.Stderr = log, log
	if err := e.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.kill)
	return e
}

func (e *engine) kill() {
	_ = e.cmd.Process.Kill() // it may have ended
	_ = e.cmd.Wait()
}

func (e *engine) output() string {
	data, _ := os.ReadFile(e.log)
	return string(data)
}

// kafka is a real broker with the fleet's topics.
type kafka struct {
	*engine
	t         testing.TB
	dir, port string
}

func startKafka(t testing.TB) *kafka {
	k := &kafka{t: t, dir: t.TempDir()}
	for k.port == "" { // the controller takes the next port
		port, _ := strconv.Atoi(setup.FreePort(t))
		if next, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+1)); err == nil {
			_ = next.Close()
			k.port = strconv.Itoa(port)
		}
	}
	k.start()
	return k
}

func (k *kafka) start() {
	k.engine = startEngine(k.t, "kafka", k.dir, k.port)
	until(k.t, "Kafka has the topics", func() (string, bool) {
		r := whettest.New(k.t).Try("", k.args("topics", "--partitions", "4")...)
		return r.Stderr + k.output(), r.Code == 0
	})
}

func (k *kafka) args(role ...string) []string {
	return slices.Concat([]string{"fleet"}, role, []string{"--brokers", "127.0.0.1:" + k.port})
}

// member is one process of the fleet, which can be started again on its workspace.
type member struct {
	*whettest.Whet
	*whettest.Server
	start func()
}

func (k *kafka) join(config string, role ...string) *member {
	return k.joinIn(whettest.New(k.t), config, role...)
}

func (k *kafka) joinIn(w *whettest.Whet, config string, role ...string) *member {
	m := &member{Whet: w}
	m.Config(config)
	m.start = func() {
		if role[0] == "gateway" || role[0] == "control" {
			m.Server = m.Start(append(k.args(role...), "--json", "--listen", "127.0.0.1:0")...)
		} else {
			m.Server = m.Background(k.args(role...)...)
		}
	}
	m.start()
	return m
}

func (m *member) reaches(t testing.TB, query, want string) {
	t.Helper()
	until(t, query+" is "+want, func() (string, bool) {
		got := m.Value(query)
		return got + "\n" + m.Log(), got == want
	})
}

// duck runs a query in DuckDB, on the views of an export or an archive.
func duck(t testing.TB, folder, query string) string {
	t.Helper()
	out, _ := exec.Command(filepath.Join(setup.Conda(t, "duckdb", "duckdb-cli=1.5.1"), "bin", "duckdb"), "-noheader", "-list",
		"-c", ".read "+filepath.Join(folder, "views.sql"), "-c", query).CombinedOutput() // a failure is in the output
	return strings.TrimSpace(string(out))
}
