package cycle

import (
	"sync"
	"time"
)

// Pauses keeps a server from paying again and again for work that fails.
// A command starts with none, and so tries at once.
type Pauses struct {
	mu   sync.Mutex
	byID map[string]pause
}

type pause struct {
	until  time.Time
	length time.Duration
}

const (
	firstPause   = 10 * time.Second
	longestPause = 6 * time.Hour
)

// try runs the work that id names, unless that is paused. Each failure in a row triples the pause.
func (p *Pauses) try(id string, run func() error) error {
	p.mu.Lock()
	last := p.byID[id]
	p.mu.Unlock()
	if time.Now().Before(last.until) {
		return nil
	}
	err := run()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		delete(p.byID, id)
		return nil
	}
	if p.byID == nil {
		p.byID = map[string]pause{}
	}
	length := min(max(firstPause, 3*last.length), longestPause)
	p.byID[id] = pause{time.Now().Add(length), length}
	return err
}
