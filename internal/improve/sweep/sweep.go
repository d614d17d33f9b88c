// Package sweep has workers fix a linter's findings, file by file, and keeps only what the linter confirms.
package sweep

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"time"

	"whet/internal/redact"
	"whet/internal/shell"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Source is the source of the conversations that a sweep records.
const Source = "sweep"

const checkTimeout = 30 * time.Minute

// Options says what to sweep. docs/sweep.md describes each.
type Options struct {
	Agent  string   `json:"agent"`
	Linter []string `json:"linter"`
	Files  []string `json:"files"`
	Prompt string   `json:"prompt"`
	Fix    string   `json:"fix"`
	Verify string   `json:"verify"`

	Worker  string        `json:"worker"`
	Jobs    int           `json:"jobs"`
	Rounds  int           `json:"rounds"`
	Timeout time.Duration `json:"timeout"`
	Sandbox bool          `json:"sandbox"`
	Wrapper string        `json:"wrapper"`
	Env     []string      `json:"env"`
}

// state is what a sweep resumes from.
type state struct {
	Options       Options `json:"options"`
	Prefix        string  `json:"prefix"` // the folder in the repository where commands run
	Branch        string  `json:"branch"`
	Base          string  `json:"base"`
	Head          string  `json:"head"`
	Trees         string  `json:"trees"` // the folder of its worktrees
	Findings      int     `json:"findings"`
	Remaining     int     `json:"remaining"`
	FixedByLinter int     `json:"fixed_by_linter"`
	Stopped       string  `json:"stopped"` // why it ended with attempts left
}

// Sweeper runs one sweep.
type Sweeper struct {
	Options
	Budget   Budget
	Resume   bool
	Dir      workspace.Dir
	Store    *store.Store
	Redactor *redact.Redactor
	// Context returns the rules that an agent has been given.
	Context func(ctx context.Context, agent string) (string, error)
	// Rows returns the rows of a worker that has ended.
	Rows     func(trace.Conversation, shell.Exit) *trace.Batch
	Say      func(line string)
	Progress func(line string)

	id         string
	rules      string // what Context gave
	state      state
	repo, main tree
	findings   report
	tracked    map[string]bool
}

// Planned is a file that a sweep would hand to a worker.
type Planned struct {
	File     string   `json:"file"`
	Findings int      `json:"findings"`
	Strategy Strategy `json:"strategy"`
}

// Plan lints and says what a sweep would do. It runs no worker or fixer, and makes no branch.
func (s *Sweeper) Plan(ctx context.Context) (plan []Planned, err error) {
	err = s.within(ctx, func() error {
		known, err := learn(ctx, s.Store, s.Agent, s.id)
		for _, file := range sortedKeys(s.findings) {
			plan = append(plan, Planned{file, len(s.findings[file]), known.opening(s.findings[file])})
		}
		return err
	})
	return plan, err
}

// Run sweeps, and returns the sweep's id once there is one. Whatever stops it, the branch has the fixes so far.
func (s *Sweeper) Run(ctx context.Context) (id string, err error) {
	err = s.within(ctx, func() error {
		if err := s.begin(ctx); err != nil {
			return err
		}
		id = s.id
		return s.end(ctx, s.fix(ctx))
	})
	return id, err
}

func (s *Sweeper) begin(ctx context.Context) error {
	failure, err := s.verify(ctx)
	if err != nil {
		return err
	}
	if failure != "" {
		return fmt.Errorf("before any edit, %s; make it pass, and commit", failure)
	}
	if s.rules, err = s.Context(ctx, s.Agent); err != nil {
		return err
	}
	return s.save(ctx, nil, false)
}

func (s *Sweeper) fix(ctx context.Context) error {
	if !s.Resume {
		if err := s.autofix(ctx); err != nil {
			return err
		}
	}
	return s.dispatch(ctx)
}

// end leaves the branch tidy and the sweep stored, whether or not err stopped it.
func (s *Sweeper) end(ctx context.Context, err error) error {
	if err != nil {
		s.state.Stopped = "an error"
		if ctx.Err() != nil {
			s.state.Stopped, err = "interrupted", errors.New("interrupted")
		}
		err = fmt.Errorf("%w; `whet sweep --resume` goes on from here", err)
	}
	ctx = context.WithoutCancel(ctx)
	return errors.Join(err, s.commitPerFile(ctx), s.save(ctx, nil, s.state.Stopped == ""))
}

// within runs fn with the main worktree linted, and removes all worktrees afterwards.
func (s *Sweeper) within(ctx context.Context, fn func() error) (err error) {
	root, err := tree(".").git(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return fmt.Errorf("a sweep needs a git repository, since its result is a branch: %w", err)
	}
	s.repo = tree(root)
	unlock, err := s.Dir.TryLock("sweep-" + trace.HashID(root))
	if err != nil {
		return fmt.Errorf("this repository is being swept already: %w", err)
	}
	defer unlock()
	if err := s.open(ctx); err != nil {
		return err
	}
	if _, err := exec.LookPath("bwrap"); err != nil && s.Sandbox && s.Wrapper == "" {
		return errors.New("--sandbox needs bubblewrap (bwrap); install it, or name a launcher with --wrapper")
	}
	trees, err := os.MkdirTemp("", "whet-sweep-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.repo.remove(ctx, cmp.Or(s.state.Trees, trees))) }()
	if s.state.Trees, err = filepath.EvalSymlinks(trees); err != nil { // linters print real paths
		return err
	}
	s.main = tree(filepath.Join(s.state.Trees, "main"))
	if err := s.repo.add(ctx, s.main, s.state.Head, s.state.Prefix); err != nil {
		return err
	}
	if err := s.listFiles(ctx); err != nil {
		return err
	}
	if s.findings, err = s.lint(ctx); err != nil {
		return err
	}
	if !s.Resume {
		s.state.Findings = s.findings.total()
	}
	return fn()
}

func (s *Sweeper) open(ctx context.Context) (err error) {
	if s.Resume {
		return s.reopen(ctx)
	}
	s.id = trace.ShortID("s", trace.NewID())
	s.state.Branch = "whet/sweep-" + s.id[2:]
	if s.state.Base, err = s.repo.git(ctx, "rev-parse", "--verify", "HEAD"); err != nil {
		return errors.New("the repository has no commit to start from; commit first")
	}
	if s.state.Prefix, err = tree(".").git(ctx, "rev-parse", "--show-prefix"); err != nil {
		return err
	}
	if dirty, _ := s.repo.git(ctx, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"); dirty != "" {
		s.Say("Your uncommitted changes are not touched, and not swept: the sweep starts from HEAD.")
	}
	for i, file := range s.Files {
		if rel, err := filepath.Rel(string(s.repo), file); err == nil {
			s.Files[i] = filepath.ToSlash(rel)
		} else {
			s.Files[i] = path.Clean(s.state.Prefix + filepath.ToSlash(file))
		}
	}
	s.state.Head, s.state.Options = s.state.Base, s.Options
	return nil
}

func (s *Sweeper) reopen(ctx context.Context) error {
	type row struct{ id, state string }
	last, err := store.One(ctx, s.Store, func(r *row) []any { return []any{&r.id, &r.state} },
		"SELECT id, state FROM sweep WHERE repository = ? AND finished_at IS NULL ORDER BY rowid DESC", string(s.repo))
	if errors.Is(err, store.ErrNotFound) {
		return errors.New("this repository has no unfinished sweep to resume")
	}
	if err == nil {
		err = json.Unmarshal([]byte(last.state), &s.state)
	}
	if err != nil {
		return err
	}
	if tip, _ := s.repo.git(ctx, "rev-parse", "--verify", "--quiet", "refs/heads/"+s.state.Branch); tip != "" && tip != s.state.Head {
		return fmt.Errorf("the branch %s has been changed since the sweep stopped; start a new sweep from it", s.state.Branch)
	}
	s.state.Options.Worker = cmp.Or(s.Worker, s.state.Options.Worker)
	s.state.Stopped = ""
	s.id, s.Options = last.id, s.state.Options
	return s.repo.remove(ctx, s.state.Trees) // left by a crash
}

// save moves the branch, and stores attempts together with the commit that holds their edits.
func (s *Sweeper) save(ctx context.Context, attempts []*Attempt, finished bool) error {
	ctx = context.WithoutCancel(ctx)
	s.state.Remaining = s.findings.total()
	state, err := json.Marshal(s.state)
	if err != nil {
		return err
	}
	if err := s.repo.run(ctx, "update-ref", "refs/heads/"+s.state.Branch, s.state.Head); err != nil {
		return err
	}
	return s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		for _, a := range attempts {
			a.Reason = s.Redactor.String(a.Reason)
			_, putErr := tx.Put(ctx, s.Rows(a.conversation(s.Agent), a.Run))
			err = errors.Join(err, putErr, a.save(ctx, tx, s.id))
		}
		return errors.Join(err, tx.Run(ctx, `INSERT INTO sweep (id, agent, repository, started_at, finished_at, state)
			VALUES (?1, ?2, ?3, ?4, iif(?5, ?4, NULL), ?6)
			ON CONFLICT DO UPDATE SET finished_at = excluded.finished_at, state = excluded.state`,
			s.id, s.Agent, string(s.repo), time.Now().UnixMilli(), finished, s.redacted(state)))
	})
}

// redacted keeps a key in one of the commands out of the store. Such a sweep resumes only with --worker given again.
func (s *Sweeper) redacted(state []byte) string {
	clean, _ := s.Redactor.Meta(trace.Meta(state))
	return string(clean)
}

// commitPerFile rewrites the branch, whose commits so far are the batches that were checked together.
func (s *Sweeper) commitPerFile(ctx context.Context) error {
	if err := errors.Join(s.main.reset(ctx, s.state.Head), s.main.run(ctx, "reset", "--quiet", s.state.Base)); err != nil {
		return err
	}
	changes, err := s.main.changed(ctx, s.state.Base)
	if err != nil {
		return err
	}
	head, verb := s.state.Base, "Fix lint findings in "
	if len(s.Linter) == 0 {
		verb = "Revise "
	}
	for _, file := range sortedKeys(changes) {
		if head, err = s.main.commit(ctx, verb+trace.OneLine(file), file); err != nil {
			return err
		}
	}
	s.state.Head = head
	return nil
}
