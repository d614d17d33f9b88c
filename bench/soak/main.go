// Command soak keeps a server under steady load, and checks that its memory, goroutines and write-ahead log stay flat.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"whet/bench/internal/rig"
)

var (
	length = flag.Duration("for", 10*time.Minute, "how long to run")
	rate   = flag.Int("rate", 300, "calls a second; the default fills the proxy's caches in the first half")
	binary = flag.String("whet", "", "the binary (default: build it)")
)

func fetch(url, body string) string {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	rig.Check(err)
	resp, err := http.DefaultClient.Do(req)
	rig.Check(err)
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	rig.Check(err)
	if resp.StatusCode != http.StatusOK {
		rig.Check(fmt.Errorf("%s: %s", resp.Status, data))
	}
	return string(data)
}

func metric(text, name string) float64 {
	m := regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindStringSubmatch(text)
	if m == nil {
		rig.Check(fmt.Errorf("/metrics lacks %s", name))
	}
	value, err := strconv.ParseFloat(m[1], 64)
	rig.Check(err)
	return value
}

func main() {
	flag.Parse()
	rig.Main(run)
}

func run(home string) error {
	const reply = `{"role":"assistant","content":"It ships tomorrow."}`
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `{"choices":[{"message":`+reply+`,"finish_reason":"stop"}],"usage":{"prompt_tokens":900,"completion_tokens":5}}`)
	}))
	defer upstream.Close()
	server := exec.Command(rig.Binary(*binary, home), "serve", "--json", "--listen", "127.0.0.1:0", "--upstream", "local="+upstream.URL)
	server.Dir, server.Env, server.Stderr = home, []string{"HOME=" + home, "WHET_DIR=" + home}, os.Stderr
	stdout, err := server.StdoutPipe()
	rig.Check(err)
	rig.Check(server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	var at struct{ URL string }
	rig.Check(json.NewDecoder(bufio.NewReader(stdout)).Decode(&at))

	var samples [3][]float64
	var messages []string
	calls, samplings := time.Tick(time.Second/time.Duration(*rate)), time.Tick(*length/60)
	n := 0
	for len(samples[0]) < 60 {
		select {
		case <-calls:
			n++
			if n%5 == 0 {
				messages = nil
			}
			messages = append(messages, fmt.Sprintf(`{"role":"user","content":"Where is order %d? %s"}`, n, strings.Repeat(strconv.Itoa(n*7919)+" ", 80)))
			fetch(at.URL+"/proxy/soak/local/v1/chat/completions", `{"messages":[`+strings.Join(messages, ",")+`]}`)
			messages = append(messages, reply)
		case <-samplings:
			metrics := fetch(at.URL+"/metrics", "")
			wal, err := os.Stat(filepath.Join(home, "whet.db-wal"))
			rig.Check(err)
			for i, value := range []float64{metric(metrics, "process_resident_memory_bytes") / (1 << 20), metric(metrics, "go_goroutines"), float64(wal.Size()) / (1 << 20)} {
				samples[i] = append(samples[i], value)
			}
		}
	}
	fmt.Printf("%d calls in %v. The median of each quarter; flat means that the last is within a tenth of the third.\n", n, *length)
	for i, name := range []string{"memory, MB", "goroutines", "WAL, MB"} {
		var quarters []float64
		for quarter := range slices.Chunk(samples[i], 15) {
			quarters = append(quarters, rig.Median(quarter))
		}
		fmt.Printf("%s  %-11s %.0f\n", rig.Verdict(quarters[3] <= 1.1*quarters[2]), name, quarters)
	}
	return nil
}
