package setup

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// A wrong conversion still loads, and then talks nonsense.
func TestTheConvertedModelMakesSense(t *testing.T) {
	resp, err := http.Post(LlamaServer(t)+"/v1/chat/completions", "application/json",
		strings.NewReader(`{"temperature":0,"max_tokens":16,"messages":[{"role":"user","content":"What is the capital of France?"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if body, _ := io.ReadAll(resp.Body); !strings.Contains(string(body), "Paris") {
		t.Errorf("the model answered %s", body)
	}
}
