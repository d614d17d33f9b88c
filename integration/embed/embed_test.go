// Package embed checks in-process embeddings against the model's ONNX export, run by ONNX Runtime with Hugging Face's tokenizer.
package embed

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"whet/integration/setup"
	"whet/internal/config"
	"whet/internal/model/embed"
	"whet/internal/whettest"
	"whet/internal/workspace"
)

const model = "sentence-transformers/all-MiniLM-L6-v2"

func TestMain(m *testing.M) { whettest.Main(m) }

// download fetches the model as `whet embed` does, and returns its folder.
func download(t *testing.T) (*embed.Embedder, string) {
	dir := workspace.Dir(t.TempDir())
	e := embed.New(dir, &config.Config{Diagnosis: config.Diagnosis{Embeddings: &config.Embeddings{Model: config.Model{Name: model}}}}, nil)
	if err := e.Download(t.Context(), dir, func(string) {}); err != nil {
		t.Fatal(err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return e, filepath.Join(cache, "whet", "models", model)
}

const reference = `
import json, sys
import numpy, onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

tokenizer: Tokenizer = Tokenizer.from_file(sys.argv[1] + "/tokenizer.json")
tokenizer.no_padding()
tokenizer.enable_truncation(256)
session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

def embed(text: str) -> list[float]:
    ids = numpy.array([tokenizer.encode(text).ids], dtype=numpy.int64)
    mean = session.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})[0][0].mean(axis=0)
    return (mean / numpy.linalg.norm(mean)).tolist()

print(json.dumps([embed(text) for text in sys.argv[2:]]))
`

func TestVectorsEqualTheReference(t *testing.T) {
	e, folder := download(t)
	texts := []string{"Connection refused on port 8080", "", "Café naïve — ¿qué tal? 注文が見つかりません 🙂", "KeyError: 'user_id' in /srv/app.py:12 ($5+x)",
		strings.Repeat("unbelievably long ", 200), strings.Repeat("x", 120)}
	python := exec.Command(setup.Python(t, "onnx", "onnxruntime", "tokenizers==0.22.1", "huggingface_hub", "numpy"), append([]string{"-c", reference, folder}, texts...)...)
	python.Stderr = os.Stderr
	out, err := python.Output()
	var want []embed.Vector
	if err != nil || json.Unmarshal(out, &want) != nil {
		t.Fatal(err, string(out))
	}
	got, err := e.Embed(t.Context(), "", texts)
	if err != nil {
		t.Fatal(err)
	}
	for i, text := range texts {
		if cosine := got[i].Cosine(want[i]); cosine < 0.9999 {
			t.Errorf("%.40q: the cosine to the reference is %f", text, cosine)
		}
	}
}

func TestParaphrasesJoinAndSearchFindsMeaning(t *testing.T) {
	_, folder := download(t)
	w := whettest.New(t)
	w.Config("embeddings: {name: " + whettest.Quote(folder) + "}")
	var log strings.Builder
	for i, pair := range [][2]string{
		{"I want my money back", "gift card balance is not enough"}, {"Is it raining?", "insufficient balance on the gift card"},
		{"Who won the match?", "user not found"}, {"Play some jazz", "order not found"}, {"Open the door", "not enough seats on the flight"},
	} {
		fmt.Fprintf(&log, `{"agent":"a","conversation":"%d","query":%q,"response":"Hm.","tools":[{"name":"t","error":%q}]}`+"\n", i, pair[0], pair[1])
	}
	w.Run("import", w.Write("log.jsonl", log.String()))
	w.Run("cycle")
	w.Want("SELECT group_concat(signals, ' ' ORDER BY signals) FROM patterns", "1 1 1 2")
	whettest.Contains(t, w.Run("embed"), "5 of 5 turns")
	whettest.Contains(t, w.Run("search", "--limit", "1", "refund"), "money back", "by meaning")
}
