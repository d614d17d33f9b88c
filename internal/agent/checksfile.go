package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"whet/internal/detect/check"
	"whet/internal/trace"
	"whet/internal/workspace"
)

var checksFile = listFile{
	name: "checks.yaml",
	kind: trace.ChangeCheck,
	header: "# What the agent must never do. An edit here becomes a proposed change, which `whet changes` lists.\n" +
		"# `whet checks test` tries an expression first.\n\n",
	parse: func(text string) (texts []string) {
		for _, c := range check.Listed(text) {
			texts = append(texts, c.Text())
		}
		return texts
	},
	item: func(text string) string { return listItem(text) + "\n" },
	tidy: func(text string) string {
		c, err := check.Parse(text)
		if err != nil { // it was forgotten
			return ""
		}
		return c.Text()
	},
	same: func(a, b string) bool { return a == b },
	alike: func(a, b string) bool {
		x, _ := check.Parse(a) // both are as parse gave them
		y, _ := check.Parse(b)
		return x.Cause() == y.Cause() || x.Message == y.Message
	},
	fault: func(f Files, text string) error {
		checks, err := check.ParseList(text)
		for i := 0; i < len(checks) && err == nil; i++ {
			_, err = f.Decider.Clean(trace.ChangeCheck, checks[i].Text())
		}
		return err
	},
}

// Faults says what is wrong with each checks.yaml that Sync has to leave unread.
func (f Files) Faults(ctx context.Context) (faults []string, _ error) {
	agents, err := f.agents(ctx)
	for _, agent := range agents {
		path := filepath.Join(f.Dir.Agent(agent), checksFile.name)
		text, err := workspace.ReadText(path)
		if err == nil {
			err = checksFile.fault(f, text)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			faults = append(faults, fmt.Sprintf("%s is not read until it is mended, and the applied checks stand: %v",
				path, err))
		}
	}
	return faults, err
}
