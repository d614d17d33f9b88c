package setup

import (
	_ "embed"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// SmallModel is the instruct model that LlamaServer runs. It proves plumbing, not judgement.
const SmallModel = "HuggingFaceTB/SmolLM2-135M-Instruct"

//go:embed to_gguf.py
var toGGUF string

// ModelFile returns SmallModel in llama.cpp's format, converted from its makers' weights.
func ModelFile(t testing.TB) string {
	t.Helper()
	python := Python(t, "gguf", "gguf==0.19.0", "huggingface_hub==0.36.0")
	dir := Once(t, "model", []string{SmallModel, toGGUF}, func(dir string) error {
		return Run(python, "-c", toGGUF, SmallModel, filepath.Join(dir, "model.gguf"))
	})
	return filepath.Join(dir, "model.gguf")
}

// LlamaServer starts llama.cpp's server with SmallModel on loopback, until the test ends.
// It returns the base URL, without /v1. args go to the server, and override the defaults.
func LlamaServer(t testing.TB, args ...string) string {
	t.Helper()
	program := filepath.Join(Conda(t, "llama", "llama.cpp=9222=cpu*"), "bin", "llama-server")
	model, port, home := ModelFile(t), FreePort(t), t.TempDir()
	log, err := os.Create(filepath.Join(home, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	cmd := exec.CommandContext(t.Context(), program, append([]string{"--model", model, "--alias", "smol", "--host", "127.0.0.1",
		"--port", port, "--ctx-size", "8192", "--parallel", "1", "--threads", "1"}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + home}, log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the test's end kills it
		close(ended)
	}()
	t.Cleanup(func() { <-ended })
	url := "http://127.0.0.1:" + port
	for deadline := time.After(3 * time.Minute); !healthy(url + "/health"); {
		select {
		case <-time.After(200 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		text, _ := os.ReadFile(log.Name())
		t.Fatalf("llama-server did not start:\n%s", text)
	}
	return url
}

func healthy(url string) bool {
	resp, err := http.Get(url)
	return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	return fmt.Sprint(l.Addr().(*net.TCPAddr).Port)
}
