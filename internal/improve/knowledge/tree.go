package knowledge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// maxFile is far more than a stem can give, and keeps a stray dump out of every version.
const maxFile = 256 << 10

// Indexed says what Add did.
type Indexed struct {
	Agent     string   `json:"agent"`
	Added     []string `json:"added"`
	Unchanged int      `json:"unchanged"`
	Warnings  []string `json:"warnings"`
}

// source is a file of the operator's tree.
type source struct{ name, path, text string }

// Add makes a stem of each Markdown or text file at root, and applies them, since the operator wrote them. It never writes to the tree.
func Add(ctx context.Context, env consult.Env, decider change.Decider, name, root string) (Indexed, error) {
	in := Indexed{Agent: name, Added: []string{}, Warnings: []string{}}
	files, err := in.read(env, root)
	if err != nil {
		return in, err
	} else if len(files) == 0 {
		return in, fmt.Errorf("%s has no .md or .txt file with text in it", root)
	}
	return in, env.Update(ctx, func(tx *store.Tx) error {
		for _, f := range files {
			id, err := f.propose(ctx, tx, name)
			if err != nil {
				return err
			} else if id != "" {
				in.Added = append(in.Added, id)
			}
		}
		in.Unchanged = len(files) - len(in.Added)
		return decider.ApproveAll(ctx, tx, in.Added, change.By{Reason: "added " + trace.Count(len(in.Added), "stem")})
	})
}

// propose returns the id of the file's new stem, or "" if the file is as it was last read. Edits of its stem then stand.
func (f source) propose(ctx context.Context, tx *store.Tx, agent string) (id string, err error) {
	before, err := store.Column[string](ctx, tx, "SELECT text FROM knowledge_source WHERE agent = ? AND name = ?", agent, f.name)
	if err != nil {
		return "", err
	}
	if err := tx.Run(ctx, `INSERT OR REPLACE INTO knowledge_source (agent, name, path, text) VALUES (?, ?, ?, ?)`,
		agent, f.name, f.path, f.text); err != nil {
		return "", err
	}
	f.text = strings.TrimPrefix(f.text, byteOrderMark)
	if len(before) > 0 && strings.TrimPrefix(before[0], byteOrderMark) == f.text {
		return "", nil
	}
	c := stemOf(agent, f.name, describe(f)+"\n"+f.text, trace.Everyone)
	c.Author, c.Rationale = change.ByOperator, "From "+f.path+"."
	return change.Revise(ctx, tx, c)
}

var textExtensions = []string{".md", ".markdown", ".txt"}

func (in *Indexed) read(env consult.Env, root string) (files []source, err error) {
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, err
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		ext := filepath.Ext(path)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return filepath.SkipDir
		case !entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") || !slices.Contains(textExtensions, strings.ToLower(ext)):
			return nil
		}
		f := source{path: entry.Name()}
		if path != root {
			f.path, _ = filepath.Rel(root, path) // it is below root
		}
		f.path = filepath.ToSlash(f.path)
		f.name = strings.TrimSuffix(f.path, ext)
		if slices.ContainsFunc(files, func(other source) bool { return other.name == f.name }) {
			f.name = f.path
		}
		if info, err := entry.Info(); err == nil && info.Size() > maxFile {
			in.Warnings = append(in.Warnings, f.path+" is over 256 KB and was skipped; split it by topic")
			return nil
		}
		if f.text, err = readSource(path); err != nil {
			return err
		}
		if len(f.text) > agent.StemLimit {
			in.Warnings = append(in.Warnings, fmt.Sprintf("%s is long, so the agent gets its first %d characters; split it by topic", f.path, agent.StemLimit))
		}
		f.text = env.Redactor.String(f.text)
		if strings.TrimSpace(strings.TrimPrefix(f.text, byteOrderMark)) != "" {
			files = append(files, f)
		}
		return nil
	})
	return files, err
}

const byteOrderMark = "\uFEFF"

// readSource keeps a file's CRLF and its byte-order mark, since a patch has to.
func readSource(path string) (string, error) {
	raw, rawErr := os.ReadFile(path)
	text, err := workspace.ReadText(path)
	if bytes.Contains(raw, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if bytes.HasPrefix(raw, []byte(byteOrderMark)) {
		text = byteOrderMark + text
	}
	return text, cmp.Or(rawErr, err)
}

// describe takes a description from a file's front matter, else from its headings, else from its first line.
func describe(f source) string {
	var headings []string
	for line := range strings.Lines(f.text) {
		if description, ok := strings.CutPrefix(line, "description:"); ok && strings.HasPrefix(f.text, "---") && len(trace.Words(description)) > 0 {
			return trace.Clip(strings.Trim(trace.OneLine(description), `"'`), 300)
		} else if heading := trace.OneLine(strings.TrimLeft(line, "#")); strings.HasPrefix(line, "#") && heading != "" {
			headings = append(headings, heading)
		}
	}
	if len(headings) == 0 {
		first, _, _ := strings.Cut(strings.TrimSpace(f.text), "\n")
		headings = []string{trace.OneLine(first)}
	}
	return trace.Clip(strings.Join(headings, "; "), 200)
}

// Patch returns the approved edits to what Add read, and the stems that are new since, as a patch for the root of the tree.
func Patch(ctx context.Context, q store.Querier, name string) (string, error) {
	files, err := store.All(ctx, q, func(f *source) []any { return []any{&f.name, &f.path, &f.text} },
		"SELECT name, path, text FROM knowledge_source WHERE agent = ?", name)
	stems, stemsErr := store.Pick(ctx, q, change.List, `SELECT id FROM change
		WHERE agent = ? AND kind = 'knowledge' AND status = 'applied' AND audience = 'everyone'
		AND trigger <> '' AND text <> '' ORDER BY name`, name)
	var patch strings.Builder
	for _, c := range stems {
		i := slices.IndexFunc(files, func(f source) bool { return f.name == c.Name })
		if i < 0 {
			patch.WriteString(udiff.Unified("/dev/null", "b/"+c.Name+".md", "", c.Text+"\n"))
			continue
		}
		old := files[i].text
		_, body, _ := strings.Cut(c.Text, "\n")
		ending := old[len(strings.TrimRight(old, " \t\r\n")):] // which a change's text has lost
		body += strings.ReplaceAll(ending, "\r", "")
		if strings.Contains(old, "\r\n") {
			body = strings.ReplaceAll(body, "\n", "\r\n")
		}
		if strings.HasPrefix(old, byteOrderMark) {
			body = byteOrderMark + body
		}
		patch.WriteString(udiff.Unified("a/"+files[i].path, "b/"+files[i].path, old, body))
	}
	return patch.String(), errors.Join(err, stemsErr)
}
