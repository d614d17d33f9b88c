package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet/internal/shell"
	"whet/internal/trace"
)

// inMain runs one of the operator's commands in the tree where edits are checked.
func (s *Sweeper) inMain(ctx context.Context, args []string) (shell.Exit, error) {
	dir := s.main.path(s.state.Prefix)
	args = slices.Clone(args)
	for i, arg := range args {
		// A path into the checkout means the same file here.
		if rest, ok := strings.CutPrefix(arg+"/", string(s.repo)+"/"); ok && exists(s.main.path(rest)) {
			args[i] = s.main.path(rest)
		}
	}
	if i, script := s.untrackedScript(s.main, args); script != "" {
		args[i] = script
	}
	return shell.Job{Args: args, Dir: dir, Timeout: max(s.Timeout, checkTimeout), Keep: maxOutput}.Run(ctx)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// lint returns the findings in the main tree. Without a linter, each listed file is one finding until it has been edited.
func (s *Sweeper) lint(ctx context.Context) (report, error) {
	found := report{}
	if len(s.Linter) == 0 {
		edited, err := s.main.changed(ctx, s.state.Base)
		for _, file := range s.Files {
			if edited[file] == "" {
				found[file] = []Finding{{File: file, Rule: "prompt", Message: s.Prompt}}
			}
		}
		return found, err
	}
	r, err := s.inMain(ctx, unlimited(s.Linter))
	if err != nil {
		return nil, fmt.Errorf("run the linter: %w", err)
	}
	findings, err := readFindings(r)
	for _, f := range findings {
		path := filepath.FromSlash(f.File)
		if !filepath.IsAbs(path) {
			path = s.main.path(s.state.Prefix + f.File)
			if !exists(path) && exists(s.main.path(f.File)) { // some linters name files from the repository's root
				path = s.main.path(f.File)
			}
		}
		file, _ := filepath.Rel(string(s.main), path) // both are absolute
		if shown, err := filepath.Rel(s.main.path(s.state.Prefix), path); err == nil {
			f.File = filepath.ToSlash(shown)
		}
		file = filepath.ToSlash(file)
		found[file] = append(found[file], f)
	}
	return found, err
}

// verify returns why the operator's check fails, or "".
func (s *Sweeper) verify(ctx context.Context) (failure string, err error) {
	if s.Verify == "" {
		return "", nil
	}
	r, err := s.inMain(ctx, shell.Line(s.located(s.main, s.Verify)))
	if r.Failure() != "" {
		failure = "the verify command failed: " + trace.ClipStart(trace.OneLine(r.Stdout+" "+r.Failure()), 400)
	}
	return failure, err
}

// check lints the edits together, and commits those that are fixes. Where something breaks, halving finds whose edit it was.
func (s *Sweeper) check(ctx context.Context, edits []*Attempt) error {
	if len(edits) == 0 {
		return nil
	}
	after, fault, err := s.try(ctx, edits)
	if err != nil {
		return err
	}
	var good []*Attempt
	for _, a := range edits {
		switch f, isWorse := worse(a.findings, after[a.File]); {
		case after == nil: // the fault is outside their files
			good = append(good, a)
		case isWorse && len(edits) == 1:
			a.end(Rejected, "the edit caused a new finding: "+f.String())
		case isWorse: // perhaps through another file's edit
			fault = "a new finding"
			good = append(good, a)
		case len(after[a.File]) == len(a.findings):
			a.end(Stalled, "the linter still reports every finding")
		default:
			good = append(good, a)
		}
	}
	if len(good) < len(edits) {
		return s.check(ctx, good)
	}
	if fault == "" {
		if fault, err = s.verify(ctx); err != nil {
			return err
		}
	}
	switch half := len(edits) / 2; {
	case fault == "":
		return s.accept(ctx, edits, after)
	case half > 0:
		return errors.Join(s.check(ctx, edits[:half]), s.check(ctx, edits[half:]))
	}
	edits[0].end(Rejected, fault)
	return nil
}

// try applies edits to the branch's head and lints. fault says what they broke outside their own files.
func (s *Sweeper) try(ctx context.Context, edits []*Attempt) (after report, fault string, err error) {
	if err := s.write(ctx, edits); err != nil {
		return nil, "", err
	}
	if after, err = s.lint(ctx); err != nil {
		// If the linter fails without the edits too, it is broken, and nothing more can be known.
		failure := err
		if err = s.write(ctx, nil); err == nil {
			_, err = s.lint(ctx)
		}
		return nil, "the edit broke the linter: " + failure.Error(), err
	}
	others := maps.Clone(after)
	for _, a := range edits {
		delete(others, a.File)
	}
	for _, file := range sortedKeys(others) {
		if f, isWorse := worse(s.findings[file], others[file]); isWorse {
			return nil, "the edit caused a finding in another file: " + f.String(), nil
		}
	}
	return after, "", nil
}

func (s *Sweeper) write(ctx context.Context, edits []*Attempt) error {
	err := s.main.reset(ctx, s.state.Head)
	for _, a := range edits {
		err = errors.Join(err, os.WriteFile(s.main.path(a.File), a.content, 0o600)) // the file keeps its mode
	}
	return err
}

func (s *Sweeper) accept(ctx context.Context, edits []*Attempt, after report) (err error) {
	var files []string
	for _, a := range edits {
		files = append(files, a.File)
		a.left, a.Ending = after[a.File], Fixed
		if len(a.left) > 0 {
			a.Ending, a.Reason = Partial, trace.Count(len(a.left), "finding")+" remained"
		}
	}
	ctx = context.WithoutCancel(ctx)
	if err := s.write(ctx, edits); err != nil { // the linter or the verify command may have written too
		return err
	}
	head, err := s.main.commit(ctx, "Fix "+trace.Count(len(files), "file"), files...)
	if err != nil {
		return err
	}
	s.state.Head, s.findings = head, after
	return nil
}

// fixers are the linters whose own fixer is known.
var fixers = []string{"eslint", "golangci-lint", "ruff", "stylelint", "oxlint"}

// fixer returns the command that fixes findings without a worker, or nil.
func (s *Sweeper) fixer() []string {
	known := func(arg string) bool { return slices.Contains(fixers, filepath.Base(arg)) }
	switch {
	case s.Fix == "" && slices.ContainsFunc(s.Linter, known):
		return append(unlimited(s.Linter), "--fix")
	case s.Fix == "" || s.Fix == "none":
		return nil
	}
	return shell.Line(s.located(s.main, s.Fix))
}

// autofix runs the linter's own fixer, whose edits must pass the same checks as a worker's.
func (s *Sweeper) autofix(ctx context.Context) error {
	args := s.fixer()
	if args == nil {
		return nil
	}
	if err := s.write(ctx, nil); err != nil {
		return err
	}
	if r, err := s.inMain(ctx, args); err != nil || r.Code == exitNotFound {
		return errors.Join(err, errors.New("the fixer cannot be started: "+r.Failure()))
	}
	changes, err := s.main.changed(ctx, s.state.Head)
	if err != nil {
		return err
	}
	var edits []*Attempt
	for _, file := range sortedKeys(changes) {
		if content, err := os.ReadFile(s.main.path(file)); err == nil && changes[file] == "M" && len(s.findings[file]) > 0 {
			edits = append(edits, &Attempt{File: file, findings: s.findings[file], content: content})
		}
	}
	before := s.findings.total()
	err = s.check(ctx, edits)
	s.state.FixedByLinter += before - s.findings.total()
	return err
}
