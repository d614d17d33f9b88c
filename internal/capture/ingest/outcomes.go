package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"whet/internal/capture/logs"
	"whet/internal/capture/posted"
	"whet/internal/store"
	"whet/internal/trace"
)

// OutcomeReport says what became of a table of outcomes.
type OutcomeReport struct {
	// Set counts the rows whose conversation now has their outcome, and Blank those that give none.
	Set   int `json:"set"`
	Blank int `json:"blank"`
	// LeftOut counts the rows that could not be read or placed. Skipped lists the first of them.
	LeftOut int         `json:"left_out"`
	Skipped []logs.Skip `json:"skipped"`
}

// ImportOutcomes gives stored conversations the outcomes in a table. agent, if set, overrides the table's.
// A row for an unknown conversation makes none, since it is likelier a slip than one that is yet to come.
func (in Intake) ImportOutcomes(ctx context.Context, name string, source io.Reader, agent string, m logs.FieldMap,
	progress func(set int)) (OutcomeReport, error) {
	const batch, listed = 1000, 1000
	rows, read, err := logs.ReadOutcomes(ctx, in.Config(), name, source, m)
	report := OutcomeReport{Blank: read.Ignored["no outcome"], LeftOut: read.Damaged, Skipped: read.Skipped}
	if err != nil {
		return report, fmt.Errorf("%s: %w", name, err)
	}
	agents, err := store.Column[string](ctx, in.Store, "SELECT DISTINCT agent FROM agent_hour")
	if err != nil {
		return report, err
	}
	for some := range slices.Chunk(rows, batch) {
		var items []posted.Item
		for _, row := range some {
			row.Agent = cmp.Or(agent, row.Agent)
			id, reason, err := in.conversationOf(ctx, row, agents)
			if err != nil {
				return report, err
			}
			if reason == "" {
				task, _ := json.Marshal(row.Task) // a string always encodes
				items = append(items, posted.Outcome{Place: posted.Place{ConversationID: id}, Reward: &row.Value,
					Task: posted.Task{Task: task}})
			} else if report.LeftOut++; len(report.Skipped) < listed {
				report.Skipped = append(report.Skipped, logs.Skip{File: name, Line: row.Line, Reason: reason})
			}
		}
		if _, err := posted.Store(ctx, in.Store, in.Redactor(), in.Config(), items); err != nil {
			return report, err
		}
		report.Set += len(items)
		progress(report.Set)
	}
	slices.SortStableFunc(report.Skipped, func(a, b logs.Skip) int { return a.Line - b.Line })
	return report, nil
}

// conversationOf returns the id of the one conversation that a row can mean, or else why there is none.
func (in Intake) conversationOf(ctx context.Context, row logs.Outcome, agents []string) (id, reason string, err error) {
	key, agent := in.Redactor().Name(row.Conversation), trace.AgentName(in.Redactor().Name(row.Agent))
	candidates := []string{key}
	for _, name := range agents {
		candidates = append(candidates, trace.ConversationID(name, key))
	}
	found, err := store.Column[string](ctx, in.Store, `SELECT id FROM conversation
		WHERE id IN (SELECT value FROM json_each(?)) AND ? IN ('', +agent)`, store.List(candidates), agent)
	switch key = trace.Clip(key, 60); {
	case len(found) == 1:
		return found[0], "", err
	case len(found) > 1:
		return "", fmt.Sprintf("several agents have a conversation %q; choose one with --agent", key), err
	case agent != "":
		return "", fmt.Sprintf("%s has no conversation with the id or key %q; import its log first", agent, key), err
	}
	return "", fmt.Sprintf("no conversation has the id or key %q; import its log first", key), err
}
