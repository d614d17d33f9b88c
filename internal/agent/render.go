package agent

import (
	"slices"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"whet/internal/trace"
)

// sections are the kinds of change that go into the system prompt, in order.
var sections = []struct {
	kind    trace.ChangeKind
	heading string
}{
	{trace.ChangeDocument, "Reference"},
	{trace.ChangeKnowledge, "What you have learned"},
	{trace.ChangeRelationship, "Relationships"},
	{trace.ChangeThread, "Threads"},
	{trace.ChangeStrategy, "Strategy"},
	{trace.ChangeRule, "Rules"},
}

// Render returns the text that follows the agent's own system prompt. It holds
// no times or counts, so the same changes give the same bytes and the provider's cache holds.
func Render(changes []trace.Change) string {
	var blocks []string
	for _, s := range sections {
		var items []string
		for _, c := range changes {
			if c.Kind == s.kind && c.Text != "" && c.Trigger.IsZero() {
				items = append(items, listItem(labelled(c)))
			}
			if s.kind == trace.ChangeRule && c.Text != "" { // where a distilled prompt cannot replace the app's, its rules still hold
				for _, rule := range c.Fold.Rules {
					items = append(items, listItem(rule))
				}
			}
		}
		if len(items) > 0 {
			blocks = append(blocks, "## "+s.heading+"\n\n"+strings.Join(items, "\n"))
		}
	}
	return strings.Join(blocks, "\n\n")
}

// rewriteOf returns how the distilled prompt among changes, if there is one, replaces the app's.
func rewriteOf(changes []trace.Change) trace.Rewrite {
	for i, c := range changes {
		if c.Fold.Base != "" && c.Text != "" {
			return trace.Rewrite{From: c.Fold.Base, To: c.Text, Added: Render(slices.Delete(slices.Clone(changes), i, i+1))}
		}
	}
	return trace.Rewrite{}
}

// Compose returns the system prompt and the added text that the proxy would send. system may be one that it has rewritten before.
func Compose(system string, changes []trace.Change) (prompt, added string) {
	if r := rewriteOf(changes); r.From != "" && (system == r.From || system == r.To) {
		return r.To, r.Added
	}
	return system, Render(changes)
}

func labelled(c trace.Change) string {
	if c.Name == "" {
		return c.Text
	}
	return c.Name + ": " + c.Text
}

func listItem(text string) string { return "- " + strings.ReplaceAll(text, "\n", "\n  ") }

// Diff shows how two versions differ, as a unified diff of every change in them.
func Diff(before, after trace.Version) string {
	list := func(v trace.Version) string {
		var b strings.Builder
		for _, e := range v.Entries {
			if e.Text == "" {
				continue
			}
			b.WriteString(string(e.Kind))
			if e.Audience != trace.Everyone {
				b.WriteString(" for " + string(e.Audience))
			}
			b.WriteString(": " + strings.ReplaceAll(labelled(e.Change), "\n", "\n  ") + "\n")
		}
		return b.String()
	}
	return udiff.Unified("version "+trace.Number(before.Number), "version "+trace.Number(after.Number), list(before), list(after))
}
