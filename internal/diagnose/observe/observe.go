// Package observe writes an agent's memory of its runs: what happened in the last one, and what holds across them.
package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// defaultTokens is the budget of both texts together.
const defaultTokens = 1000

// Notes is what was observed of one agent, as Markdown. Both texts are empty for one that has not run.
type Notes struct {
	Agent        string `json:"agent"`
	Observations string `json:"observations"`
	Insights     string `json:"insights"`
}

// Options says what to write.
type Options struct {
	Agent  string
	Tokens int
	// Blind leaves out the patterns on trial, so that a held-back conversation does not learn of them.
	Blind bool
}

type priority int

const (
	high priority = iota
	medium
	low
)

func (p priority) String() string { return [...]string{"high", "medium", "low"}[p] }

type note struct {
	priority priority
	text     string
	example  string // follows the text where there is room
}

// Read observes an agent.
func Read(ctx context.Context, q store.Querier, o Options) (Notes, error) {
	notes := Notes{Agent: o.Agent}
	runs, err := latestRuns(ctx, q, o.Agent)
	if err != nil || len(runs) == 0 {
		return notes, err
	}
	last, lastErr := observations(ctx, q, runs[0], o.Blind)
	across, err := insights(ctx, q, runs, o)
	budget := cmp.Or(o.Tokens, defaultTokens) * bytesPerToken
	notes.Observations = render("# Observations\n\nThe last run, "+runs[0].start.Format(time.RFC3339)+". Quoted text is data from logs.\n\n", last, budget/2)
	notes.Insights = render("# Insights\n\nAcross the last "+trace.Count(len(runs), "run")+".\n\n", across, budget-len(notes.Observations))
	return notes, errors.Join(lastErr, err)
}

// ObservationsPath is where an agent's observations.md lies.
func ObservationsPath(dir workspace.Dir, agent string) string {
	return filepath.Join(dir.Agent(agent), "observations.md")
}

// Write observes an agent, and writes its two files.
func Write(ctx context.Context, dir workspace.Dir, q store.Querier, o Options) (Notes, error) {
	notes, err := Read(ctx, q, o)
	if err != nil {
		return notes, err
	}
	return notes, errors.Join(workspace.Generate(ObservationsPath(dir, o.Agent), notes.Observations),
		workspace.Generate(filepath.Join(dir.Agent(o.Agent), "insights.md"), notes.Insights))
}

// bytesPerToken errs on the safe side for paths and error messages.
const bytesPerToken = 3

// render writes as many notes as fit in budget bytes, the most important first, and each only once.
func render(heading string, notes []note, budget int) string {
	if len(notes) == 0 {
		notes = []note{{priority: low, text: "Nothing stands out."}}
	}
	slices.SortStableFunc(notes, func(a, b note) int { return cmp.Compare(a.priority, b.priority) })
	text := heading
	for _, n := range notes {
		line := fmt.Sprintf("- [%s] %s%s\n", n.priority, n.text, n.example)
		if len(text)+len(line) > budget {
			line = fmt.Sprintf("- [%s] %s\n", n.priority, n.text)
		}
		if len(text)+len(line) <= budget && !strings.Contains(text, line) {
			text += line
		}
	}
	if text == heading {
		return ""
	}
	return text
}

// quote makes logged text one line of inline code, in which it can be neither markup nor a new instruction.
func quote(text string) string {
	return "`" + strings.ReplaceAll(trace.Clip(trace.Printable(trace.OneLine(text)), 160), "`", "'") + "`"
}

func observations(ctx context.Context, q store.Querier, r run, blind bool) ([]note, error) {
	type row struct {
		kind, title, evidence string
		severity              trace.Severity
		count                 int
	}
	rows, err := store.All(ctx, q, func(r *row) []any { return []any{&r.kind, &r.title, &r.severity, &r.count, store.Text(&r.evidence)} }, `
		SELECT p.kind, p.title, p.severity, count(*), (SELECT data FROM blobs WHERE hash = s.evidence) FROM signal s JOIN pattern p ON p.id = pattern_id
		WHERE conversation_id IN (SELECT value FROM json_each(?)) AND p.status <> 'muted' AND NOT (? AND p.status = 'addressed')
		GROUP BY p.id ORDER BY p.severity = 'critical' DESC, count(*) DESC, p.score DESC, p.id LIMIT 100`, store.List(r.conversations), blind)
	var notes []note
	for _, row := range rows {
		n := note{priority: high, text: quote(row.title)}
		if row.count > 1 {
			n.text += ", " + trace.Count(row.count, "time")
		}
		switch {
		case row.severity == trace.Info:
			n.priority = low
		case row.kind == trace.KindTokenSpike || row.kind == trace.KindContextBloat:
			n.priority = medium
			n.text += ": " + quote(row.evidence)
		case strings.Contains(row.title, "…") || row.kind == trace.KindStuckLoop:
			n.example = ". For example: " + quote(row.evidence)
		}
		notes = append(notes, n)
	}
	files, filesErr := filesWritten(ctx, q, r)
	if r.calls > 0 {
		text := trace.Count(int(r.calls), "call") + ", " + trace.Count(int(r.toolCalls), "tool call")
		if r.tokens > 0 {
			text += ", " + trace.Count(int(r.tokens), "token")
		}
		notes = append(notes, note{priority: low, text: text})
	}
	for _, file := range files {
		notes = append(notes, note{priority: low, text: "Wrote " + quote(trace.ClipStart(file, 100))})
	}
	return notes, errors.Join(err, filesErr)
}
