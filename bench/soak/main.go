// Command soak keeps a server under steady load, and checks that its memory, goroutines and write-ahead log stay flat.
package main

import (
	"bufio"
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
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func fetch(url, body string) string {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	must(err)
	resp, err := http.DefaultClient.Do(req)
	must(err)
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	if must(err); resp.StatusCode != http.StatusOK {
		log.Panicf("%s: %s", resp.Status, data)
	}
	return string(data)
}

func metric(text, name string) float64 {
	m := regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindStringSubmatch(text)
	if m == nil {
		log.Panicf("/metrics lacks %s", name)
	}
	value, err := strconv.ParseFloat(m[1], 64)
	must(err)
	return value
}

func main() {
	length, rate := flag.Duration("for", 10*time.Minute, "how long to run"), flag.Int("rate", 300, "calls a second; the default fills the proxy's caches in the first half")
	binary := flag.String("whet", "", "the binary (default: build it)")
	flag.Parse()
	home, err := os.MkdirTemp("", "whet-soak-")
	must(err)
	defer func() { _ = os.RemoveAll(home) }()
	if *binary == "" {
		*binary = filepath.Join(home, "whet")
		must(exec.Command("go", "build", "-o", *binary, "./cmd/whet").Run())
	}
	const reply = `{"role":"assistant","content":"It ships tomorrow."}`
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `{"choices":[{"message":`+reply+`,"finish_reason":"stop"}],"usage":{"prompt_tokens":900,"completion_tokens":5}}`)
	}))
	defer upstream.Close()
	server := exec.Command(*binary, "serve", "--json", "--listen", "127.0.0.1:0", "--upstream", "local="+upstream.URL)
	server.Dir, server.Env, server.Stderr = home, []string{"HOME=" + home, "WHET_DIR=" + home}, os.Stderr
	stdout, err := server.StdoutPipe()
	must(err)
	must(server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	var at struct{ URL string }
	must(json.NewDecoder(bufio.NewReader(stdout)).Decode(&at))

	var samples [3][]float64
	var messages []string
	calls, samplings := time.Tick(time.Second/time.Duration(*rate)), time.Tick(*length/60)
	n := 0
	for len(samples[0]) < 60 {
		select {
		case <-calls:
			if n++; n%5 == 0 {
				messages = nil
			}
			messages = append(messages, fmt.Sprintf(`{"role":"user","content":"Where is order %d? %s"}`, n, strings.Repeat(strconv.Itoa(n*7919)+" ", 80)))
			fetch(at.URL+"/proxy/soak/local/v1/chat/completions", `{"messages":[`+strings.Join(messages, ",")+`]}`)
			messages = append(messages, reply)
		case <-samplings:
			metrics := fetch(at.URL+"/metrics", "")
			wal, err := os.Stat(filepath.Join(home, "whet.db-wal"))
			must(err)
			for i, value := range []float64{metric(metrics, "process_resident_memory_bytes") / (1 << 20), metric(metrics, "go_goroutines"), float64(wal.Size()) / (1 << 20)} {
				samples[i] = append(samples[i], value)
			}
		}
	}
	fmt.Printf("%d calls in %v. The median of each quarter; flat means that the last is within a tenth of the third.\n", n, *length)
	for i, name := range []string{"memory, MB", "goroutines", "WAL, MB"} {
		var quarters []float64
		for quarter := range slices.Chunk(samples[i], 15) {
			quarters = append(quarters, slices.Sorted(slices.Values(quarter))[7])
		}
		fmt.Printf("%s  %-11s %.0f\n", map[bool]string{true: "pass", false: "MISS"}[quarters[3] <= 1.1*quarters[2]], name, quarters)
	}
}
