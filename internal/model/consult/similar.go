package consult

import (
	"context"
	"slices"
	"strings"

	"whet/internal/trace"
)

// The likeness at which two texts say one thing.
const (
	sameWords   = 0.7
	sameMeaning = 0.85
)

// Alike returns, for each text, the index in known of the closest one that is about the same thing, or -1.
// It compares words, and embeddings too where they are set up. Either is blind to "not", so see Opposed.
func (e Env) Alike(ctx context.Context, agent string, texts, known []string) ([]int, error) {
	all := slices.Concat(texts, known)
	words := make([][]string, len(all))
	for i, text := range all {
		words[i] = trace.Keywords(text)
	}
	meaning := func(_, _ int) float64 { return 0 }
	if e.Embedder != nil && e.Embedder.Allows(agent) && !e.Client.Dry() && len(known) > 0 {
		vectors, err := e.Embedder.Embed(ctx, agent, all)
		if err != nil {
			return nil, err
		}
		meaning = func(i, j int) float64 { return vectors[i].Cosine(vectors[j]) }
	}
	nearest := make([]int, len(texts))
	for i := range texts {
		best := 1.0 // each likeness is scaled so that 1 is its threshold
		nearest[i] = -1
		for j := len(texts); j < len(all); j++ {
			if score := max(overlap(words[i], words[j])/sameWords, meaning(i, j)/sameMeaning); score >= best {
				best, nearest[i] = score, j-len(texts)
			}
		}
	}
	return nearest, nil
}

func overlap(a, b []string) float64 {
	shared := 0
	for _, word := range a {
		if slices.Contains(b, word) {
			shared++
		}
	}
	return float64(shared) / float64(max(len(a)+len(b)-shared, 1))
}

// Opposed reports whether two alike texts still disagree: one is negated, or their numbers differ.
func Opposed(a, b string) bool {
	return negated(a) != negated(b) || !slices.Equal(numbers(a), numbers(b))
}

func negated(text string) bool {
	return slices.ContainsFunc(trace.Words(text), func(word string) bool {
		return slices.Contains([]string{"never", "not", "no", "t", "cannot", "avoid", "stop"}, word) // "t" ends "don't"
	})
}

func numbers(text string) []string {
	return slices.DeleteFunc(trace.Words(text), func(word string) bool { return !strings.ContainsAny(word, "0123456789") })
}

// Repeats reports whether two texts say the same, by their words alone.
func Repeats(a, b string) bool {
	return overlap(trace.Keywords(a), trace.Keywords(b)) >= sameWords && !Opposed(a, b)
}
