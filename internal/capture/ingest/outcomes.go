package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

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
	// Warnings say where the table has moved a guessed threshold, or left it in doubt.
	Warnings []string `json:"warnings,omitempty"`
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
	logIDs := sync.OnceValues(func() (map[string][]string, error) { return in.byLogID(ctx, rows) })
	ranges := map[string]*outcomeRange{}
	for some := range slices.Chunk(rows, batch) {
		var items []posted.Item
		for _, row := range some {
			row.Agent = cmp.Or(agent, row.Agent)
			c, reason, err := in.conversationOf(ctx, row, agents, logIDs)
			if err == nil && reason == "" {
				err = in.widen(ctx, ranges, c.Agent, row)
			}
			if err != nil {
				return report, err
			}
			if reason == "" {
				task, _ := json.Marshal(row.Task) // a string always encodes
				items = append(items, posted.Outcome{Place: posted.Place{ConversationID: c.ID}, Reward: &row.Value,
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
	report.Warnings, err = in.scaleWarnings(ctx, name, ranges)
	return report, err
}

// byLogID finds the keyless conversations whose log record had an `id` that a row names.
func (in Intake) byLogID(ctx context.Context, rows []logs.Outcome) (map[string][]string, error) {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = in.Redactor().Name(row.Conversation)
	}
	found, err := store.All(ctx, in.Store, func(c *trace.Conversation) []any { return []any{&c.ID, &c.Key} },
		`SELECT id, CAST(nullif(meta, '') ->> 'id' AS TEXT) AS own FROM conversation
		WHERE key = '' AND own IN (SELECT value FROM json_each(?))`, store.List(keys))
	ids := map[string][]string{}
	for _, c := range found {
		ids[c.Key] = append(ids[c.Key], c.ID)
	}
	return ids, err
}

// conversationOf returns the id and agent of the one conversation that a row can mean, or else why there is none.
func (in Intake) conversationOf(ctx context.Context, row logs.Outcome, agents []string,
	logIDs func() (map[string][]string, error)) (c trace.Conversation, reason string, err error) {
	key, agent := in.Redactor().Name(row.Conversation), trace.AgentName(in.Redactor().Name(row.Agent))
	among := func(ids []string) ([]trace.Conversation, error) {
		return store.All(ctx, in.Store, func(c *trace.Conversation) []any { return []any{&c.ID, &c.Agent} },
			"SELECT id, agent FROM conversation WHERE id IN (SELECT value FROM json_each(?)) AND ? IN ('', +agent)",
			store.List(ids), agent)
	}
	candidates := []string{key}
	for _, name := range agents {
		candidates = append(candidates, trace.ConversationID(name, key))
	}
	found, err := among(candidates)
	if err == nil && len(found) == 0 {
		var ids map[string][]string
		if ids, err = logIDs(); len(ids[key]) > 0 && err == nil {
			found, err = among(ids[key])
		}
	}
	const next = "import its log first, with --map conversation=FIELD if its key has an unusual name"
	switch key = trace.Clip(key, 60); {
	case len(found) == 1:
		return found[0], "", err
	case slices.ContainsFunc(found, func(c trace.Conversation) bool { return c.Agent != found[0].Agent }):
		return c, fmt.Sprintf("several agents have a conversation %q; choose one with --agent", key), err
	case len(found) > 1:
		return c, fmt.Sprintf("several records of the log have the id %q; name one by Whet's id", key), err
	case agent != "":
		return c, fmt.Sprintf("%s has no conversation with the id or key %q; %s", agent, key, next), err
	}
	return c, fmt.Sprintf("no conversation has the id or key %q; %s", key, next), err
}

// outcomeRange is an agent's scale before a table is read, and the table's extreme rows for it.
type outcomeRange struct {
	before          store.Scale
	lowest, highest logs.Outcome
}

// widen notes a row that is about to be stored.
func (in Intake) widen(ctx context.Context, ranges map[string]*outcomeRange, agent string, row logs.Outcome) (
	err error) {
	switch r := ranges[agent]; {
	case r == nil:
		ranges[agent] = &outcomeRange{lowest: row, highest: row}
		ranges[agent].before, err = store.ScaleOf(ctx, in.Store, agent)
	case row.Value < r.lowest.Value:
		r.lowest = row
	case row.Value > r.highest.Value:
		r.highest = row
	}
	return err
}

func (in Intake) scaleWarnings(ctx context.Context, file string, ranges map[string]*outcomeRange) (
	warnings []string, err error) {
	for _, agent := range slices.Sorted(maps.Keys(ranges)) {
		r := ranges[agent]
		now, err := store.ScaleOf(ctx, in.Store, agent)
		if err != nil {
			return nil, err
		}
		cause := file + ": this table"
		if now.Highest > r.before.Highest {
			cause = fmt.Sprintf("%s:%d: the outcome %g", file, r.highest.Line, r.highest.Value)
		} else if now.Lowest < r.before.Lowest {
			cause = fmt.Sprintf("%s:%d: the outcome %g", file, r.lowest.Line, r.lowest.Value)
		}
		if r.before.Guessed && now.FailedBelow != r.before.FailedBelow {
			warnings = append(warnings, fmt.Sprintf("%s changes the scale, so that outcomes now fail below %g, "+
				"not %g. If that is wrong, correct it and import again, or %s.",
				cause, now.FailedBelow, r.before.FailedBelow, now.Setting()))
		} else if doubt := now.Doubt(); doubt != "" {
			warnings = append(warnings, doubt)
		}
	}
	return warnings, nil
}
