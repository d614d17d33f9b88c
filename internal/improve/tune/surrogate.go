package tune

import (
	"cmp"
	"math"
	"slices"
)

// surrogate is a Gaussian process over the ranks of runs. Ranks make it blind to the
// scale of the fitness, and let a crash count as the worst result instead of as no result.
type surrogate struct {
	space         Space
	points        []point
	length, noise float64
	factor        [][]float64 // the Cholesky factor of the points' covariance
	whitened      []float64   // the ranks, solved against it
}

// fitSurrogate picks the length scale and the noise under which the runs are likeliest.
func fitSurrogate(space Space, points []point, scores []float64) *surrogate {
	sorted := slices.Sorted(slices.Values(scores))
	ranks := make([]float64, len(scores))
	for i, score := range scores {
		below, _ := slices.BinarySearch(sorted, score)
		upTo, _ := slices.BinarySearchFunc(sorted, score, func(a, b float64) int { return cmp.Or(cmp.Compare(a, b), -1) })
		// The normal quantile of its rank, with ties at their middle.
		ranks[i] = math.Sqrt2 * math.Erfinv(float64(below+upTo)/float64(len(scores))-1)
	}
	var best *surrogate
	bestLikelihood := math.Inf(-1)
	for _, length := range []float64{0.04, 0.08, 0.16, 0.32, 0.64} {
		for _, noise := range []float64{0.003, 0.05, 0.4} {
			s, likelihood := &surrogate{space: space, length: length, noise: noise}, 0.0
			for i, p := range points {
				s.add(p, ranks[i])
				likelihood -= s.whitened[i]*s.whitened[i]/2 + math.Log(s.factor[i][i])
			}
			if likelihood > bestLikelihood {
				best, bestLikelihood = s, likelihood
			}
		}
	}
	return best
}

// predict returns the expected rank at p, its variance, and p's row of the factor.
func (s *surrogate) predict(p point) (mean, variance float64, row []float64) {
	row, variance = make([]float64, len(s.points), len(s.points)+1), 1
	for i, known := range s.points {
		r := math.Sqrt(5) * s.space.distance(p, known) / s.length
		row[i] = (1 + r + r*r/3) * math.Exp(-r) // Matérn 5/2
		for j, f := range s.factor[i][:i] {
			row[i] -= f * row[j]
		}
		row[i] /= s.factor[i][i]
		mean += row[i] * s.whitened[i]
		variance -= row[i] * row[i]
	}
	return mean, max(variance, 0), row
}

func (s *surrogate) add(p point, rank float64) {
	mean, variance, row := s.predict(p)
	spread := math.Sqrt(variance + s.noise)
	s.points = append(s.points, p)
	s.factor = append(s.factor, append(row, spread))
	s.whitened = append(s.whitened, (rank-mean)/spread)
}
