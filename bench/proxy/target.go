package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"whet/bench/internal/rig"
	"whet/internal/store"
)

// target is a proxy in a process of its own.
type target struct {
	name, url string
	headers   map[string]string
	slowness  int64 // it gets this many times fewer requests
	cmd       *exec.Cmd
	store     *store.Store                   // Whet's
	command   func(args ...string) *exec.Cmd // Whet's, on its workspace
	calls     atomic.Int64
}

func serveBare(upstream string) {
	reverse := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(upstream)))
	reverse.Transport = client.Transport
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rig.Check(http.NewResponseController(w).EnableFullDuplex()) // or a quick reply sometimes breaks off
		reverse.ServeHTTP(w, r)
	}))
	fmt.Printf(`{"url":%q}`+"\n", server.URL)
	select {}
}

func start(name string, cmd *exec.Cmd) *target {
	cmd.Stderr = os.Stderr
	stdout := rig.Must(cmd.StdoutPipe())
	rig.Check(cmd.Start())
	return &target{name: name, cmd: cmd, slowness: 1, url: gjson.Get(rig.Must(bufio.NewReader(stdout).ReadString('\n')), "url").Str}
}

func startBare(upstream string) *target {
	return start("baseline", exec.Command(rig.Must(os.Executable()), "-bare", upstream))
}

// serveUnder is a shell command that limits the servers that are started, or "".
var serveUnder string

// under has a shell run limit, if there is one, before cmd.
func under(limit string, cmd *exec.Cmd) *exec.Cmd {
	if limit != "" {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", limit + `; exec "$@"`, "sh"}, cmd.Args...)
	}
	return cmd
}

// startWhet runs the commands in before on a new workspace, and then serves it.
func startWhet(dir, name, upstream string, before ...[]string) *target {
	ws := filepath.Join(dir, name)
	whet := func(args ...string) *exec.Cmd {
		cmd := exec.Command(*binary, append([]string{"--json", "--dir", ws}, args...)...)
		cmd.Env = []string{"HOME=" + dir}
		return cmd
	}
	rig.Check(os.Mkdir(ws, 0o700))
	rig.Check(os.WriteFile(filepath.Join(ws, "whet.yaml"),
		[]byte("agents: {bench: {filter: strict, holdback: 0.5, trial_horizon: 1s}}\n"), 0o600))
	for range 10 {
		rig.Must(whet("rules", "add", "--agent", "bench", words(100)).Output())
	}
	for _, args := range before {
		rig.Must(whet(args...).Output())
	}
	serve := whet("serve", "--log-level", "error", "--listen", "127.0.0.1:0", "--upstream", "local="+upstream)
	t := start("whet", under(serveUnder, serve))
	t.command = whet
	t.url, t.store = t.url+"/proxy/bench/local", rig.Must(store.Open(context.Background(), filepath.Join(ws, "whet.db")))
	return t
}

func startPortkey(dir, upstream string) *target {
	free := rig.Must(net.Listen("tcp", "127.0.0.1:0"))
	rig.Check(free.Close())
	t := &target{name: "portkey", url: "http://" + free.Addr().String(), slowness: 10,
		headers: map[string]string{"x-portkey-provider": "openai", "x-portkey-custom-host": upstream + "/v1"},
		cmd:     exec.Command("node", *portkey, "--headless", fmt.Sprint("--port=", free.Addr().(*net.TCPAddr).Port))}
	t.cmd.Env = []string{"HOME=" + dir}
	rig.Check(t.cmd.Start())
	for range 300 {
		if resp, err := http.Get(t.url); err == nil {
			rig.Check(resp.Body.Close())
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return t
}

func (t *target) stop() {
	if t.store != nil {
		_ = t.store.Close()
	}
	_ = t.cmd.Process.Kill()
	_ = t.cmd.Wait()
}

// alone suspends the other proxies, or Whet's background stages would slow the baseline down.
func (t *target) alone(all []*target) {
	client.CloseIdleConnections() // a proxy that wakes up may take them for expired
	for _, other := range all {
		if other == t {
			other.signal("CONT")
		} else {
			other.signal("STOP")
		}
	}
}

func (t *target) signal(name string) {
	rig.Check(exec.Command("sh", "-c", fmt.Sprint("kill -", name, " ", t.cmd.Process.Pid)).Run())
}

func (t *target) value(query string) int64 {
	return rig.Must(store.Value[int64](context.Background(), t.store, query))
}

// settle waits until the store has every call.
func (t *target) settle() {
	for limit := time.Now().Add(2 * time.Minute); t.store != nil && t.value("SELECT ifnull(max(rowid), 0) FROM call") < t.calls.Load(); {
		time.Sleep(5 * time.Millisecond)
		if time.Now().After(limit) {
			rig.Check(errors.New("calls are missing from the store"))
		}
	}
}

func (t *target) storedBytes() int64 {
	return t.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
}

// proc reads a number from Linux's account of the process: the nth field after a marker. Elsewhere it is 0.
func (t *target) proc(file, marker string, n int) float64 {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", t.cmd.Process.Pid, file))
	_, rest, found := strings.Cut(string(data), marker)
	if !found {
		return 0
	}
	return rig.Must(strconv.ParseFloat(strings.Fields(rest)[n], 64))
}

func (t *target) cpu() time.Duration {
	return time.Duration(t.proc("stat", ")", 11)+t.proc("stat", ")", 12)) * 10 * time.Millisecond
}

func (t *target) peakMB() float64 { return t.proc("status", "VmHWM:", 0) * 1024 / 1e6 }
