package agent

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

const (
	rulesFile   = "rules.md"
	rulesHeader = "# Rules\n\n<!-- An edit here becomes a proposed change. `whet changes` lists it for approval. -->\n\n"
)

var (
	comment    = regexp.MustCompile(`(?ms)^<!--.*?-->`)
	listMarker = regexp.MustCompile(`^([-*+]|\d+[.)])(\s+|$)`)
	heading    = regexp.MustCompile(`^#{1,6} `)
)

// parseRules reads list items, and paragraphs for people who write no list.
func parseRules(text string) []string {
	var rules []string
	open := false // the last rule goes on at the next line
	for line := range strings.SplitSeq(comment.ReplaceAllString(text, ""), "\n") {
		switch {
		case len(rules) > 0 && strings.HasPrefix(line, "  "):
			rules[len(rules)-1] += "\n" + line[2:]
		case strings.TrimSpace(line) == "" || heading.MatchString(line):
			open = false
		case open && !listMarker.MatchString(line):
			rules[len(rules)-1] += "\n" + line
		default:
			rules = append(rules, listMarker.ReplaceAllString(line, ""))
			open = true
		}
	}
	for i := range rules {
		rules[i] = strings.TrimSpace(rules[i])
	}
	return slices.DeleteFunc(rules, func(r string) bool { return r == "" })
}

func sameText(a, b string) bool { return trace.OneLine(a) == trace.OneLine(b) }

// syncRules turns a person's edits of rules.md into proposed changes, then brings the file up to date.
func (f Files) syncRules(ctx context.Context, agent string) error {
	text, err := workspace.ReadText(filepath.Join(f.Dir.Agent(agent), rulesFile))
	if err == nil {
		err = f.takeEdit(ctx, agent, rulesFile, text, func(tx *store.Tx, old string) error {
			return f.proposeEdits(ctx, tx, agent, parseRules(old), parseRules(text))
		})
	} else if errors.Is(err, fs.ErrNotExist) { // a deleted file is written again, and removes no rule
		err = nil
	}
	if err != nil {
		return err
	}
	shown, err := shownRules(ctx, f.Store, agent)
	if err != nil {
		return err
	}
	var want []string
	rendered := rulesHeader
	for _, c := range shown {
		want = append(want, c.Text)
		rendered += listItem(c.Text) + "\n"
	}
	if slices.EqualFunc(parseRules(text), want, sameText) {
		return nil
	}
	return f.replace(ctx, agent, rulesFile, text, rendered)
}

// shownRules returns the applied rules with the file's undecided edits laid over them, so that those are never overwritten.
func shownRules(ctx context.Context, q store.Querier, agent string) ([]trace.Change, error) {
	version, err := change.Current(ctx, q, agent)
	if err != nil {
		return nil, err
	}
	edits, err := change.List(ctx, q,
		change.Filter{Agent: agent, Status: trace.ChangeProposed, Kind: trace.ChangeRule, Author: change.ByFile})
	var shown []trace.Change
	for _, e := range version.Entries {
		if e.Kind == trace.ChangeRule {
			shown = append(shown, e.Change)
		}
	}
	for _, edit := range edits {
		if i := slices.IndexFunc(shown, func(c trace.Change) bool { return c.ID == edit.Replaces }); i >= 0 {
			shown[i] = edit
		} else {
			shown = append(shown, edit)
		}
	}
	return slices.DeleteFunc(shown, func(c trace.Change) bool { return c.Text == "" }), err
}

// proposeEdits proposes the difference between two lists of rules. A new rule that is like a removed one is an edit of it.
func (f Files) proposeEdits(ctx context.Context, tx *store.Tx, agent string, before, after []string) error {
	shown, err := shownRules(ctx, tx, agent)
	if err != nil {
		return err
	}
	find := func(text string) int {
		return slices.IndexFunc(shown, func(c trace.Change) bool { return sameText(c.Text, f.Redactor.String(text)) })
	}
	added := slices.DeleteFunc(without(after, before), func(text string) bool { return find(text) >= 0 })
	var proposals []trace.Change
	for _, text := range without(before, after) {
		i := find(text)
		if i < 0 {
			continue
		}
		old := shown[i]
		edit := trace.Change{Replaces: old.ID, PatternID: old.PatternID, Audience: old.Audience}
		if j := slices.IndexFunc(added, func(a string) bool { return alike(a, text) }); j >= 0 {
			edit.Text = added[j]
			added = slices.Delete(added, j, j+1)
		}
		if old.Status == trace.ChangeProposed {
			if err := f.reject(ctx, tx, "edited again in "+rulesFile, old.ID); err != nil {
				return err
			}
			edit.Replaces = old.Replaces
		}
		proposals = append(proposals, edit)
	}
	for _, text := range added {
		proposals = append(proposals, trace.Change{Text: text})
	}
	for _, c := range proposals {
		if err := f.proposeEdit(ctx, tx, agent, c); err != nil {
			return err
		}
	}
	return nil
}

// proposeEdit proposes c, unless it only undoes an edit that was still waiting.
func (f Files) proposeEdit(ctx context.Context, tx *store.Tx, agent string, c trace.Change) error {
	c.Agent = agent
	c.Text = f.Redactor.String(c.Text)
	c.Author = change.ByFile
	c.Rationale = "An edit of " + rulesFile + "."
	version, err := change.Current(ctx, tx, agent)
	if err != nil || c.Text == "" && c.Replaces == "" {
		return err
	}
	for _, e := range version.Entries {
		if e.Kind == trace.ChangeRule && c.Text != "" && sameText(e.Text, c.Text) {
			undone, err := store.Column[string](ctx, tx,
				"SELECT id FROM change WHERE replaces = ? AND status = 'proposed' AND author = ?", e.ID, change.ByFile)
			return errors.Join(err, f.reject(ctx, tx, "undone in the file", undone...))
		}
	}
	_, _, err = change.Propose(ctx, tx, c)
	return err
}

func (f Files) reject(ctx context.Context, tx *store.Tx, reason string, ids ...string) (err error) {
	for i := 0; i < len(ids) && err == nil; i++ {
		_, err = f.Decider.Decide(ctx, tx, change.Decision{Action: change.Reject, ID: ids[i], By: change.By{Reason: reason}})
	}
	return err
}

// without returns the distinct texts of a that b lacks.
func without(a, b []string) []string {
	var rest []string
	for _, text := range a {
		same := func(other string) bool { return sameText(text, other) }
		if !slices.ContainsFunc(b, same) && !slices.ContainsFunc(rest, same) {
			rest = append(rest, text)
		}
	}
	return rest
}

// alike reports whether half of the shorter text's words are in the other.
func alike(a, b string) bool {
	short, long := trace.Words(a), trace.Words(b)
	if len(short) > len(long) {
		short, long = long, short
	}
	shared := 0
	for _, word := range short {
		if slices.Contains(long, word) {
			shared++
		}
	}
	return 2*shared >= len(short)
}
