// Command gain measures what `whet hone` does for a real model, beside trying again and beside gepa.
//
// The agent makes one tool call for each of BFCL's simple tasks. Both optimisers get the same tasks and the same
// number of model calls, and every arm is then scored on other tasks. It takes an hour on two cores.
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"whet/bench/internal/rig"
)

var (
	server = flag.String("url", "http://127.0.0.1:8080", "llama-server, with SmolLM2-1.7B-Instruct and four slots")
	wheel  = flag.String("bfcl", "", "the file that `pip download --no-deps bfcl-eval` saves")
	python = flag.String("python", "", "a Python that has gepa; without it that arm is left out")
	cache  = flag.String("cache", "gain-cache", "the folder for the model's replies")
	binary = flag.String("whet", "", "the binary to use, in place of a new build")
	seen   = flag.Int("seen", 32, "how many tasks the optimisers get")
	unseen = flag.Int("unseen", 64, "how many of the next tasks the arms are scored on")
	budget = flag.Int("budget", 100, "hone's budget of runs")
	asTask = flag.Bool("task", false, "be the command that hone runs")
)

//go:embed gepa_arm.py
var gepaArm string

func main() {
	if flag.Parse(); *asTask {
		t := task(rig.Must(io.ReadAll(os.Stdin)))
		fmt.Printf("{\"outcome\": %t}\n", t.passes(t.ask(os.Getenv("OPENAI_BASE_URL"), plainSystem, 0)))
		return
	}
	rig.Main(run)
}

func run(dir string) error {
	tasks, m, mux := readTasks(*wheel), &model{url: *server, cache: *cache}, http.NewServeMux()
	local := httptest.NewServer(mux)
	defer local.Close()
	base := local.URL + "/v1"
	mux.Handle("/v1/", m)
	mux.HandleFunc("/run", func(w http.ResponseWriter, r *http.Request) {
		body := gjson.ParseBytes(rig.Must(io.ReadAll(r.Body)))
		t := tasks[:*seen][body.Get("task").Int()]
		call := t.ask(base, body.Get("system").Str, 0)
		_, _ = fmt.Fprintf(w, `{"passed":%t,"input":%s,"call":%s}`, t.passes(call),
			quote(t.get("ask").Str+"\nThe tool: "+t.get("tool").Raw), quote(call.Raw))
	})

	honed, stop := hone(dir, base, tasks[:*seen])
	defer stop()
	spent, scored := m.calls.Load(), tasks[*seen:][:*unseen]
	fmt.Printf("hone made %d model calls.\n\n", spent)
	fmt.Println("| Arm | Passed | Gain in points (90%% interval) | Fixed | Broken | Calls |")
	plain := m.score(scored, func(t task) gjson.Result { return t.ask(base, plainSystem, 0) })
	plain.print("Plain", plain)
	m.score(scored, func(t task) gjson.Result { return t.ask(honed, plainSystem, 0) }).print("After hone", plain)
	m.score(scored, func(t task) gjson.Result { return t.askUntilValid(base) }).print("Trying again", plain)
	if *python != "" {
		before := m.calls.Load()
		system := output(exec.Command(*python, "-c", gepaArm, local.URL, fmt.Sprint(*seen), plainSystem, fmt.Sprint(spent)))
		log.Printf("gepa made %d model calls, and chose: %s", m.calls.Load()-before, system)
		m.score(scored, func(t task) gjson.Result { return t.ask(base, system, 0) }).print("After gepa", plain)
	}
	return nil
}

func output(cmd *exec.Cmd) string {
	cmd.Stderr = os.Stderr
	return strings.TrimSpace(string(rig.Must(cmd.Output())))
}

// hone runs `whet hone` with no model of its own, and approves what it proposes. It returns the proxy's base URL.
func hone(dir, upstream string, tasks []task) (baseURL string, stop func()) {
	program := rig.Binary(*binary, dir)
	whet := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--json"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "OPENAI_BASE_URL=" + upstream}
		return cmd
	}
	var lines strings.Builder
	for _, t := range tasks {
		lines.WriteString(string(t) + "\n")
	}
	rig.Check(os.WriteFile(filepath.Join(dir, "tasks.jsonl"), []byte(lines.String()), 0o600))
	found := output(whet("hone", "--agent", "smol", "--tasks", "tasks.jsonl", "--budget", fmt.Sprint(*budget),
		"--", rig.Must(os.Executable()), "-task"))
	log.Print(gjson.Get(found, "{tried,stopped,proposed,eval.summary}"))
	for _, id := range gjson.Get(found, "proposed").Array() {
		output(whet("changes", "approve", id.Str, "--no-trial"))
	}
	serve := whet("serve", "--listen", "127.0.0.1:0", "--upstream", "model="+strings.TrimSuffix(upstream, "/v1"))
	said := rig.Must(serve.StdoutPipe())
	rig.Check(serve.Start())
	var started struct{ URL string }
	rig.Check(json.NewDecoder(said).Decode(&started))
	return started.URL + "/proxy/smol/model/v1", func() {
		_ = serve.Process.Signal(os.Interrupt)
		_ = serve.Wait()
	}
}
