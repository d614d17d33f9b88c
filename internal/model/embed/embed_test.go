package embed

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"whet/internal/config"
	"whet/internal/workspace"
)

func TestAnEndpointNeedsConsentAndGivesUnitVectors(t *testing.T) {
	cfg, err := config.Parse([]byte(`{embeddings: {name: e, base_url: "http://127.0.0.1:1"},
agents: {reed: {model_calls: true}}}`))
	if err != nil {
		t.Fatal(err)
	}
	e := New("", cfg, func(context.Context, string, []string, []string) ([][]float32, error) {
		return [][]float32{{3, 4}, {10, 0}, {0, 0}}, nil
	})
	if !e.Allows("reed") || e.Allows("other") {
		t.Error("consent is not per agent")
	}
	vectors, err := e.Embed(t.Context(), "reed", []string{"a", "b", "c"})
	if err != nil {
		t.Fatal(err)
	}
	var similarity float64
	stored, _ := vectors[0].Value()
	if err := vectors[1].CosineInto(&similarity).Scan(stored); err != nil || math.Abs(similarity-0.6) > 1e-6 {
		t.Errorf("the similarity to a stored vector is %v: %v", similarity, err)
	}
	if vectors[0].Cosine(vectors[2]) != 0 || vectors[0].Cosine(Vector{1}) != 0 {
		t.Error("an empty vector, or one of another size, is similar")
	}
	if _, err := e.Embed(t.Context(), "reed", []string{"a"}); !strings.Contains(fmt.Sprint(err), "3 vectors for 1") {
		t.Errorf("a wrong count gives %v", err)
	}
}

func TestWordPiece(t *testing.T) {
	pieces := strings.Fields("[CLS] [SEP] [UNK] un ##aff ##a ##able cafe , 注 文")
	wordPiece := tokenizer{vocabulary: map[string]int{}, lowerCase: true}
	for id, piece := range pieces {
		wordPiece.vocabulary[piece] = id
	}
	for text, want := range map[string]string{
		"Unaffable,\tCAFÉ": "un ##aff ##able , cafe", "注文": "注 文", "unx ca\u200bfe": "[UNK] cafe", "": "",
		",,,,,,,,,": ", , , , , ,",
	} {
		var got []string
		for _, id := range wordPiece.encode(text, 8) {
			got = append(got, pieces[id])
		}
		if fmt.Sprint(got) != fmt.Sprint(strings.Fields("[CLS] "+want+" [SEP]")) {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestAFolderThatCannotRunSaysWhy(t *testing.T) {
	folder := t.TempDir()
	for _, step := range [][3]string{
		{"README.md", "", "config.json is missing"},
		{"config.json", `{"model_type":"mpnet"}`, `"mpnet" cannot run in-process`},
		{"config.json", `{"model_type":"bert","hidden_act":"gelu","hidden_size":4,"num_attention_heads":2,
			"max_position_embeddings":8}`, "is not WordPiece"},
		{"tokenizer.json", `{"model":{"vocab":{}}}`, "model.safetensors"},
		{"model.safetensors", "version 1 of a pointer", "Git LFS pointer"},
		{"model.safetensors", "\x02\x00\x00\x00\x00\x00\x00\x00{}", "lacks embeddings.word_embeddings.weight"},
	} {
		if err := workspace.WriteFile(filepath.Join(folder, step[0]), []byte(step[1])); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(folder); !strings.Contains(fmt.Sprint(err), step[2]) {
			t.Errorf("with %s: %v", step[0], err)
		}
	}
}
