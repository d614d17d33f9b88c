package server

import (
	"maps"
	"sync"

	"whet/internal/store"
)

// losses counts what was not captured until the store can take the count.
type losses struct {
	mu              sync.Mutex
	unstored, total map[string]int64
}

func (l *losses) add(reason string, n int64) (first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total == nil {
		l.unstored = map[string]int64{}
		l.total = map[string]int64{}
	}
	first = l.total[reason] == 0
	l.unstored[reason] += n
	l.total[reason] += n
	return first
}

// take returns what has not been stored yet, and forgets it.
func (l *losses) take() map[string]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := maps.Clone(l.unstored)
	clear(l.unstored)
	return counts
}

func (l *losses) sum() (n int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for reason, count := range l.total {
		if !store.IsUnchecked(reason) {
			n += count
		}
	}
	return n
}

func (s *Server) journalFailed(frames int, err error) {
	if first := s.losses.add("journal not written", int64(frames)); first {
		s.Log.Error("calls are passing unrecorded", "reason", err)
	}
}
