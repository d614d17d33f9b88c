package embed

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
)

// Model is a BERT encoder with its tokenizer and pooling. It is safe for concurrent use.
type Model struct {
	tokenizer
	width, heads, maxTokens int
	epsilon                 float32
	firstToken              bool // pools by the first token, not by the mean

	words, positions, types []float32
	norm                    affine
	layers                  []layer
}

// affine is the weights of a linear layer, one row for each output, or of a normalisation.
type affine struct{ weight, bias []float32 }

type layer struct{ query, key, value, mix, mixNorm, up, down, downNorm affine }

func matrix(data []float32, rows, cols, stride int) blas32.General {
	return blas32.General{Rows: rows, Cols: cols, Stride: stride, Data: data}
}

// apply maps each of the n rows of x.
func (a affine) apply(x []float32, n int) []float32 {
	in, out := len(x)/n, len(a.bias)
	y := slices.Repeat(a.bias, n)
	blas32.Gemm(blas.NoTrans, blas.Trans, 1, matrix(x, n, in, in), matrix(a.weight, out, in, in), 1, matrix(y, n, out, out))
	return y
}

// normalise adds residual to x, and applies layer normalisation to each row in place.
func (m *Model) normalise(x, residual []float32, by affine) []float32 {
	for i, r := range residual {
		x[i] += r
	}
	for row := range slices.Chunk(x, m.width) {
		var mean, variance float32
		for _, v := range row {
			mean += v / float32(m.width)
		}
		for _, v := range row {
			variance += (v - mean) * (v - mean) / float32(m.width)
		}
		scale := float32(1 / math.Sqrt(float64(variance+m.epsilon)))
		for i, v := range row {
			row[i] = (v-mean)*scale*by.weight[i] + by.bias[i]
		}
	}
	return x
}

// attend is a layer's self-attention over the n rows of x, head by head.
func (m *Model) attend(l layer, x []float32, n int) []float32 {
	q, k, v := l.query.apply(x, n), l.key.apply(x, n), l.value.apply(x, n)
	size := m.width / m.heads
	scores, mixed := make([]float32, n*n), make([]float32, len(x))
	for at := 0; at < m.width; at += size {
		head := func(data []float32) blas32.General { return matrix(data[at:], n, size, m.width) }
		blas32.Gemm(blas.NoTrans, blas.Trans, float32(1/math.Sqrt(float64(size))), head(q), head(k), 0, matrix(scores, n, n, n))
		for row := range slices.Chunk(scores, n) {
			softmax(row)
		}
		blas32.Gemm(blas.NoTrans, blas.NoTrans, 1, matrix(scores, n, n, n), head(v), 0, head(mixed))
	}
	return l.mix.apply(mixed, n)
}

func softmax(row []float32) {
	var sum float32
	top := slices.Max(row)
	for i, v := range row {
		row[i] = float32(math.Exp(float64(v - top)))
		sum += row[i]
	}
	for i := range row {
		row[i] /= sum
	}
}

// Embed returns the vector of a text, before it is scaled to length 1.
func (m *Model) Embed(text string) []float32 {
	ids := m.encode(text, m.maxTokens)
	n := len(ids)
	x := make([]float32, 0, n*m.width)
	for position, id := range ids {
		for i := range m.width {
			x = append(x, m.words[id*m.width+i]+m.positions[position*m.width+i]+m.types[i])
		}
	}
	x = m.normalise(x, nil, m.norm)
	for _, l := range m.layers {
		x = m.normalise(m.attend(l, x, n), x, l.mixNorm)
		wide := l.up.apply(x, n)
		for i, v := range wide {
			wide[i] = v * float32(1+math.Erf(float64(v)/math.Sqrt2)) / 2 // GELU
		}
		x = m.normalise(l.down.apply(wide, n), x, l.downNorm)
	}
	if m.firstToken {
		n = 1
	}
	pooled := make([]float32, m.width)
	for i, v := range x[:n*m.width] {
		pooled[i%m.width] += v / float32(n)
	}
	return pooled
}
