package agent

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// generatedMark starts the comment by which a generated file is told from a person's own.
const generatedMark = "<!-- Generated."

// syncState writes relationships.md and threads.md.
func (f Files) syncState(ctx context.Context, agent string) error {
	return errors.Join(
		f.generate(ctx, agent, "relationships.md", "Relationships", trace.ChangeRelationship),
		f.generate(ctx, agent, "threads.md", "Threads", trace.ChangeThread))
}

func (f Files) generate(ctx context.Context, agent, name, title string, kind trace.ChangeKind) error {
	applied, err := store.Pick(ctx, f.Store, change.List, `SELECT id FROM change
		WHERE agent = ? AND status = 'applied' AND kind = ? AND text <> '' ORDER BY name, audience`,
		agent, string(kind))
	if err != nil {
		return err
	}
	path := filepath.Join(f.Dir.Agent(agent), name)
	if len(applied) == 0 {
		if old, _ := os.ReadFile(path); !strings.Contains(string(old), generatedMark) { // absent, or a person's own
			return nil
		}
		return workspace.Generate(path, "")
	}
	text := "# " + title + "\n\n" + generatedMark + " `whet changes edit` proposes a new text. -->\n"
	for _, c := range applied {
		text += "\n## " + trace.OneLine(c.Name) + "\n\nFor " + string(c.Audience) + ".\n\n" + c.Text + "\n"
	}
	return workspace.Generate(path, text)
}
