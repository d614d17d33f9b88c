package sweep

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/model/llm"
	"whet/internal/shell"
	"whet/internal/trace"
	"whet/internal/wire"
)

//go:embed prompts
var prompts embed.FS

// presets are the workers that can be named in a word.
var presets = map[string]string{
	"claude": "claude --print --output-format json --permission-mode acceptEdits --no-session-persistence",
	"codex":  "codex exec --json --sandbox workspace-write --ephemeral -",
}

// brief is what the prompt's template is given. Operators' own templates use these names.
type brief struct {
	File     string
	Findings []Finding
	Task     string
	Linted   bool
	Strategy Strategy
	Earlier  []string // why each earlier attempt failed
	Rules    string
}

// work runs a worker on an attempt in its own tree, and keeps the edit if it obeys the rules.
func (s *Sweeper) work(ctx context.Context, t tree, a *Attempt) error {
	if t.reset(ctx, a.base) != nil { // the last worker wrecked it
		if err := errors.Join(os.RemoveAll(string(t)), s.repo.add(ctx, t, a.base, s.state.Prefix)); err != nil {
			return err
		}
	}
	before, err := os.ReadFile(t.path(a.File))
	if err != nil {
		return err
	}
	dir := t.path(s.state.Prefix)
	file, err := filepath.Rel(dir, t.path(a.File))
	if err != nil {
		return err
	}
	a.Prompt, err = llm.Prompt(s.Dir, prompts, "sweep", brief{File: file, Findings: a.findings, Task: s.Prompt,
		Linted: len(s.Linter) > 0, Strategy: a.Strategy, Earlier: a.earlier, Rules: s.rules})
	if err != nil {
		return err
	}
	args, env := s.confine(t, shell.Line(cmp.Or(presets[s.Worker], s.located(t, s.Worker))))
	a.Run, err = shell.Job{Args: args, Dir: dir, Stdin: a.Prompt, Timeout: s.Timeout,
		Env: append(env, "WHET_FILE="+file, "WHET_STRATEGY="+string(a.Strategy), "WHET_WORKTREE="+string(t))}.Run(ctx)
	if err != nil {
		return err
	}
	if a.Run.Code == exitNotExecutable || a.Run.Code == exitNotFound || strings.HasPrefix(a.Run.Stderr, "bwrap: ") { // no other file would fare better
		return errors.New("the worker cannot be started: " + a.Run.Failure())
	}
	failure := cmp.Or(a.readOutput(), a.Run.Failure())
	switch {
	case a.Run.TimedOut:
		a.end(TimedOut, "the worker ran past its time limit")
	case failure != "":
		a.end(Crashed, "the worker failed: "+failure)
	default:
		a.examine(ctx, t, string(before))
	}
	return ctx.Err()
}

// readOutput takes the reply and the usage from Claude Code's or Codex's JSON, and returns the failure that it reports.
func (a *Attempt) readOutput() (failure string) {
	a.Reply = trace.ClipStart(strings.TrimSpace(a.Run.Stdout), 2000)
	gjson.ForEachLine(a.Run.Stdout, func(line gjson.Result) bool {
		for _, event := range line.Array() {
			switch event.Get("type").Str {
			case "result":
				a.Reply, a.Usage = event.Get("result").Str, wire.AnthropicUsage(event.Get("usage"))
				if cost := event.Get("total_cost_usd"); cost.Type == gjson.Number {
					a.CostUSD = &cost.Num
				}
				if event.Get("is_error").Bool() { // even when the subtype says success
					failure = cmp.Or(a.Reply, event.Get("subtype").Str)
				}
			case "item.completed":
				a.Reply = cmp.Or(event.Get(`[item].#(type=="agent_message").text`).Str, a.Reply)
			case "turn.completed":
				a.Usage = wire.ChatUsage(event.Get("usage"))
			case "turn.failed":
				failure = cmp.Or(event.Get("error.message").Str, "turn.failed")
			}
		}
		return true
	})
	return failure
}

var suppression = regexp.MustCompile(`(?i)\bnolint|\bnoqa|\bnosec\b|\bnosonar|\bnosemgrep|lint:(file-)?ignore|[a-z]-disable\b` +
	`|@ts-(ignore|nocheck|expect-error)|\b(biome|prettier|lint)-ignore|\b(type|pyright|ty|mypy):\s*ignore` +
	`|\b(pylint|rubocop|swiftlint|revive|shellcheck):?\s*(disable|todo)|/\*\s*(eslint|globals?)\s|#!?\[(allow|expect)\(|@Suppress` +
	`|pragma\s+(warning\W+disable|\w+ diagnostic ignored)|go:build\s+ignore|code generated .* do not edit|@generated|#\s*flake8:`)

// suppressed returns the suppressions in a file, each to the end of its line.
func suppressed(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if at := suppression.FindStringIndex(line); at != nil {
			lines = append(lines, trace.OneLine(line[at[0]:]))
		}
	}
	return lines
}

// examine keeps the worker's edit, or ends the attempt with the rule that it broke.
func (a *Attempt) examine(ctx context.Context, t tree, before string) {
	changes, err := t.changed(ctx, a.base)
	if err != nil {
		a.end(Rejected, "the worker damaged its worktree")
		return
	}
	own := changes[a.File]
	delete(changes, a.File)
	after, _ := os.ReadFile(t.path(a.File)) // a file that is gone reads as empty
	had, added := suppressed(before), ""
	for _, line := range suppressed(string(after)) {
		if i := slices.Index(had, line); i >= 0 {
			had = slices.Delete(had, i, i+1)
		} else {
			added = line
		}
	}
	switch {
	case own == "D" || own == "T" || own != "" && strings.TrimSpace(string(after)) == "":
		a.end(Rejected, "the edit deleted or emptied the file")
	case len(changes) > 0:
		a.end(Rejected, "the edit touched other files: "+trace.Clip(strings.Join(sortedKeys(changes), ", "), 200))
	case added != "":
		a.end(Rejected, "the edit added a suppression comment: "+trace.Clip(added, 80))
	case string(after) == before:
		a.end(Stalled, "the worker changed nothing")
	default:
		a.content = after
	}
}
