// Package embed turns text into vectors: in-process with a sentence-transformers model, or through an endpoint.
package embed

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"math"

	"gonum.org/v1/gonum/blas/blas32"

	"whet/internal/config"
	"whet/internal/workspace"
)

// Embedder embeds with the model that whet.yaml names.
type Embedder struct {
	// Name tells apart the vectors of different models.
	Name string
	// Remote means that texts leave this process.
	Remote bool

	config *config.Config
	embed  Endpoint
}

// Endpoint embeds texts on behalf of an agent. turns lists where they come from.
type Endpoint func(ctx context.Context, agent string, texts, turns []string) ([][]float32, error)

// New returns the configured Embedder, or nil if there is none. A local model is loaded on first use.
func New(dir workspace.Dir, cfg *config.Config, remote Endpoint) *Embedder {
	if cfg.Embeddings == nil {
		return nil
	}
	e := &Embedder{Name: cfg.Embeddings.Name, Remote: isRemote(cfg.Embeddings), config: cfg, embed: remote}
	if !e.Remote {
		e.embed = func(ctx context.Context, _ string, texts, _ []string) ([][]float32, error) {
			return embedHere(ctx, dir, e.Name, texts)
		}
	}
	return e
}

func embedHere(ctx context.Context, dir workspace.Dir, name string, texts []string) ([][]float32, error) {
	m, err := open(dir, name)
	if err != nil {
		return nil, err
	}
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		vectors[i] = m.Embed(text)
	}
	return vectors, nil
}

func isRemote(e *config.Embeddings) bool { return e.BaseURL != "" || e.Provider != "" }

// Allows reports whether an agent's text may be embedded. An endpoint needs its consent.
func (e *Embedder) Allows(agent string) bool { return !e.Remote || e.config.Agent(agent).ModelCalls }

// Embed returns a unit vector for each text. turns lists where they come from, for the ledger.
func (e *Embedder) Embed(ctx context.Context, agent string, texts []string, turns ...string) ([]Vector, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	raw, err := e.embed(ctx, agent, texts, turns)
	if err != nil {
		return nil, err
	}
	if len(raw) != len(texts) {
		return nil, fmt.Errorf("the embedder gave %d vectors for %d texts; check embeddings in whet.yaml", len(raw), len(texts))
	}
	vectors := make([]Vector, len(raw))
	for i, v := range raw {
		vectors[i] = v
		if length := blas32.Nrm2(vectors[i].blas()); length > 0 {
			blas32.Scal(1/length, vectors[i].blas())
		}
	}
	return vectors, nil
}

// Vector is an embedding of length 1. It is stored as little-endian floats.
type Vector []float32

func (v Vector) blas() blas32.Vector { return blas32.Vector{N: len(v), Inc: 1, Data: v} }

// Cosine returns the similarity of two vectors, which is 0 for those of different sizes.
func (v Vector) Cosine(other Vector) float64 {
	if len(v) != len(other) {
		return 0
	}
	return float64(blas32.Dot(v.blas(), other.blas()))
}

// Value encodes v.
func (v Vector) Value() (driver.Value, error) {
	return binary.Append(nil, binary.LittleEndian, []float32(v))
}

// Scan reads what Value stored.
func (v *Vector) Scan(src any) error {
	data, _ := src.([]byte)
	*v = floats(data)
	return nil
}

func floats(data []byte) []float32 {
	all := make([]float32, len(data)/4)
	for i := range all {
		all[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return all
}

// CosineInto scans a stored vector as its similarity to v, so that a search keeps no vectors.
func (v Vector) CosineInto(similarity *float64) sql.Scanner { return cosineScanner{v, similarity} }

type cosineScanner struct {
	to         Vector
	similarity *float64
}

func (s cosineScanner) Scan(src any) error {
	var stored Vector
	err := stored.Scan(src)
	*s.similarity = s.to.Cosine(stored)
	return err
}
