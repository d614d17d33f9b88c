package agent

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

const knowledgeFolder = "knowledge"

// knowledgeFile names the file of a piece of knowledge. A name can come from a log, so nothing in it may leave the folder.
func knowledgeFile(c trace.Change) string {
	name := c.Name
	if c.Audience != trace.Everyone {
		readable := strings.NewReplacer(":", " ", "/", " ").Replace(trace.Clip(string(c.Audience), 40))
		name += " (" + readable + " " + trace.HashID(string(c.Audience))[:4] + ")"
	}
	parts := []string{knowledgeFolder}
	for part := range strings.SplitSeq(name, "/") {
		part = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) || strings.ContainsRune(`\:*?"<>|`, r) {
				return '_'
			}
			return r
		}, strings.TrimLeft(part, "."))
		if part != "" {
			parts = append(parts, part)
		}
	}
	if len(parts) == 1 {
		parts = append(parts, c.ID)
	}
	return strings.Join(parts, "/") + ".md"
}

// shownKnowledge returns, by file, the applied knowledge with the folder's undecided edits laid over it.
func shownKnowledge(ctx context.Context, q store.Querier, agent string) (map[string]trace.Change, error) {
	all, err := store.Pick(ctx, q, change.List, `SELECT id FROM change
		WHERE agent = ? AND kind = 'knowledge' AND (status = 'applied' OR status = 'proposed' AND author = ?)
		ORDER BY status, change.rowid`, agent, change.ByFile)
	shown := map[string]trace.Change{}
	for _, c := range all {
		shown[knowledgeFile(c)] = c
	}
	return shown, err
}

// readKnowledge returns the text of each Markdown file in an agent's knowledge/.
func (f Files) readKnowledge(agent string) (map[string]string, error) {
	texts, root := map[string]string{}, f.Dir.Agent(agent)
	err := fs.WalkDir(os.DirFS(root), knowledgeFolder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.HasSuffix(name, ".md") && !strings.Contains(name, "/.") {
			texts[name], err = workspace.ReadText(filepath.Join(root, name))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return texts, err
}

// syncKnowledge proposes what people have edited or added, then brings the files up to date. A deleted file is written again.
func (f Files) syncKnowledge(ctx context.Context, agent string) error {
	texts, err := f.readKnowledge(agent)
	if err != nil {
		return err
	}
	for name, text := range texts {
		err := f.takeEdit(ctx, agent, name, text, func(tx *store.Tx, _ string) error { return f.proposeKnowledge(ctx, tx, agent, name, text) })
		if err != nil {
			return err
		}
	}
	shown, err := shownKnowledge(ctx, f.Store, agent)
	if err != nil {
		return err
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(shown)) {
		if c := shown[name]; c.Text != "" && !sameText(f.Redactor.String(texts[name]), c.Text) {
			errs = append(errs, f.replace(ctx, agent, name, texts[name], c.Text+"\n"))
		}
	}
	for name, text := range texts {
		c, known := shown[name]
		justCreated := !known && strings.TrimSpace(text) == "" // a person has yet to write in it
		if c.Text == "" && c.Status != trace.ChangeProposed && !justCreated {
			errs = append(errs, f.retire(ctx, agent, name, text))
		}
	}
	return errors.Join(errs...)
}

// retire removes the file of knowledge that is no longer applied or waiting. Its text stays in the history of changes.
func (f Files) retire(ctx context.Context, agent, name, text string) error {
	path := filepath.Join(f.Dir.Agent(agent), name)
	if now, err := workspace.ReadText(path); err != nil || now != text {
		return err // it was saved just now, and the next sync reads it
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return f.Store.Update(ctx, func(tx *store.Tx) error {
		return tx.Run(ctx, "DELETE FROM plain_file WHERE agent = ? AND name = ?", agent, name)
	})
}

func (f Files) proposeKnowledge(ctx context.Context, tx *store.Tx, agent, file, text string) error {
	shown, err := shownKnowledge(ctx, tx, agent)
	if err != nil {
		return err
	}
	old, exists := shown[file]
	c := trace.Change{Agent: agent, Kind: trace.ChangeKnowledge, Name: old.Name, Audience: old.Audience, Text: f.Redactor.String(text),
		Author: change.ByFile, Rationale: "An edit of " + file + "."}
	if !exists {
		c.Name = strings.TrimSuffix(strings.TrimPrefix(file, knowledgeFolder+"/"), ".md")
		c.Audience = trace.Everyone
	}
	if !exists || old.IsStem() {
		c.Trigger = trace.StemTrigger(c.Name, c.Text)
	}
	if sameText(old.Text, c.Text) {
		return nil
	}
	_, err = change.Revise(ctx, tx, c)
	return err
}
