package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"whet/internal/trace"
)

// listFiles notes which files a worker may be given: the regular ones that git has. A linter's paths are only data.
func (s *Sweeper) listFiles(ctx context.Context) error {
	listing, err := s.main.git(ctx, "ls-files", "--stage", "-z")
	s.tracked = map[string]bool{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		if _, file, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "100") { // a regular file's mode
			s.tracked[file] = true
		}
	}
	for _, file := range s.Files {
		if err == nil && !s.tracked[file] {
			return fmt.Errorf("%s is not a committed file of this repository; commit it first", file)
		}
	}
	return err
}

// finished is a worker's report.
type finished struct {
	attempt *Attempt
	tree    tree
	err     error
}

// dispatcher hands files to workers, and checks their edits while they go on.
type dispatcher struct {
	*Sweeper
	known    experience
	attempts map[string][]Attempt
	busy     map[string]bool
	idle     []tree
	trees    int
	spent    Budget
}

func (s *Sweeper) dispatch(ctx context.Context) (err error) {
	d := &dispatcher{Sweeper: s, busy: map[string]bool{}}
	if d.known, err = learn(ctx, s.Store, s.Agent, s.id); err != nil {
		return err
	}
	if d.attempts, err = storedAttempts(ctx, s.Store, s.id); err != nil {
		return err
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan finished, s.Jobs)
	for {
		for len(d.busy) < s.Jobs {
			a := d.next()
			if a == nil {
				break
			}
			t, err := d.tree(ctx)
			if err != nil {
				return err
			}
			workers.Go(func() { done <- finished{a, t, s.work(ctx, t, a)} })
		}
		if len(d.busy) == 0 {
			return nil
		}
		s.Progress(fmt.Sprintf("%d of %d findings fixed; %s made; %d at work", s.state.Findings-s.findings.total(), s.state.Findings,
			trace.Count(d.spent.Attempts, "attempt"), len(d.busy)))
		batch := []finished{<-done}
		for len(done) > 0 {
			batch = append(batch, <-done)
		}
		if err := d.settle(ctx, batch); err != nil {
			return err
		}
	}
}

func (d *dispatcher) tree(ctx context.Context) (t tree, err error) {
	if len(d.idle) > 0 {
		t, d.idle = d.idle[0], d.idle[1:]
		return t, nil
	}
	d.trees++
	t = tree(filepath.Join(d.state.Trees, "worker-"+strconv.Itoa(d.trees)))
	return t, d.repo.add(ctx, t, d.state.Head, d.state.Prefix)
}

// next returns the attempt to make now, the earliest round first, or nil. A file that has had all its rounds is given up.
func (d *dispatcher) next() *Attempt {
	files := slices.DeleteFunc(sortedKeys(d.findings), func(file string) bool {
		return d.busy[file] || !d.tracked[file] || len(d.attempts[file]) >= d.Rounds
	})
	if len(files) == 0 {
		return nil
	}
	if d.Budget.reachedBy(d.spent) {
		d.state.Stopped = "the budget is used"
		return nil
	}
	file := slices.MinFunc(files, func(a, b string) int { return cmp.Compare(len(d.attempts[a]), len(d.attempts[b])) })
	earlier := d.attempts[file]
	a := &Attempt{ID: trace.NewID(), File: file, Round: len(earlier) + 1, Strategy: d.known.next(earlier, d.findings[file]),
		base: d.state.Head, findings: d.findings[file]}
	for _, e := range earlier {
		a.earlier = append(a.earlier, e.Reason)
	}
	d.busy[file] = true
	d.spent.Attempts++
	return a
}

// settle checks and stores the attempts that have come back.
func (d *dispatcher) settle(ctx context.Context, batch []finished) (err error) {
	var edits []*Attempt
	for _, f := range batch {
		err = cmp.Or(err, f.err)
		d.idle = append(d.idle, f.tree)
		delete(d.busy, f.attempt.File)
		d.spent.add(f.attempt)
		if f.attempt.content != nil {
			edits = append(edits, f.attempt)
		}
	}
	if err == nil {
		err = d.check(ctx, edits)
	}
	var ended []*Attempt
	for _, f := range batch {
		a := f.attempt
		if a.Ending == "" || f.err != nil { // it was cut short, and a resumed sweep makes it again
			continue
		}
		ended = append(ended, a)
		d.attempts[a.File] = append(d.attempts[a.File], *a)
		if a.Ending != Fixed && a.Round == d.Rounds {
			d.Say(fmt.Sprintf("Gave up on %s: %s", a.File, a.Reason))
		}
		if d.Budget.blindTo(a) {
			err = cmp.Or(err, errors.New("the worker does not report what the budget limits, so it cannot be kept; use --max-attempts"))
		}
	}
	return errors.Join(err, d.save(ctx, ended, false))
}
