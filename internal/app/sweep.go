package app

import (
	"cmp"
	"context"

	"whet/internal/capture/assemble"
	"whet/internal/improve/sweep"
	"whet/internal/store"
	"whet/internal/trace"
)

// Sweeper returns a sweeper for this workspace, which still needs its Say and Progress.
func (a *App) Sweeper(o sweep.Options) *sweep.Sweeper {
	return &sweep.Sweeper{Options: o, Dir: a.Dir, Store: a.Store, Redactor: a.Redactor(), Rows: a.attemptRows,
		Context: func(ctx context.Context, agent string) (string, error) {
			given, err := a.Context(ctx, agent, "", trace.Recipient{})
			return given.Text, err
		}}
}

// attemptRows records an attempt as a turn in which Whet's check is a tool, so that rejections become patterns.
func (a *App) attemptRows(agent string, at *sweep.Attempt) *trace.Batch {
	rows := a.rows()
	file := trace.Meta("").With("file", at.File)
	t := noteJob(rows, trace.Conversation{ID: at.ID, Agent: agent, Source: sweep.Source, Meta: file}, at.Run)
	t.Input(trace.TextMessage(trace.RoleUser, at.Prompt), assemble.Entry{Meta: trace.Meta("").With("route", string(at.Strategy))})
	reply := trace.TextMessage(trace.RoleAssistant, at.Reply)
	reply.Parts = append(reply.Parts, trace.Part{Type: trace.PartToolCall, Name: "submit_edit", Text: string(file)})
	t.Reply(reply, trace.Call{Usage: at.Usage, CostUSD: at.CostUSD, LatencyMS: new(at.Run.Took.Milliseconds()), Partial: true})
	t.Input(trace.Message{Role: trace.RoleTool, Parts: []trace.Part{{Type: trace.PartToolResult, Text: cmp.Or(at.Reason, string(at.Ending)),
		IsError: at.Ending == sweep.Rejected || at.Ending == sweep.Stalled}}}, assemble.Entry{})
	return rows.Take()
}

// SweepProgress is a sweep's row with its attempts, in order.
type SweepProgress struct {
	store.Row
	// Open is how many findings the linter's own fixer left for the workers.
	Open     int
	Attempts []SweepAttempt
}

// SweepAttempt is one worker on one file. Its id is that of its conversation.
type SweepAttempt struct {
	ID, File, Strategy, Ending, Reason string
	Round, Findings, Fixed             int
}

// SweepProgress reads a sweep.
func (a *App) SweepProgress(ctx context.Context, id string) (s SweepProgress, err error) {
	var r reads
	into(&r, &s.Row)(store.RowByID(ctx, a.Store, "sweeps", id))
	into(&r, &s.Open)(store.Value[int](ctx, a.Store, "SELECT ifnull(findings, 0) - ifnull(fixed_by_linter, 0) FROM sweeps WHERE id = ?", id))
	into(&r, &s.Attempts)(store.All(ctx, a.Store, func(t *SweepAttempt) []any {
		return []any{&t.ID, &t.File, &t.Strategy, &t.Ending, &t.Reason, &t.Round, &t.Findings, &t.Fixed}
	}, "SELECT id, file, strategy, outcome, reason, round, findings, fixed FROM sweep_attempt WHERE sweep_id = ? ORDER BY rowid", id))
	return s, r.err
}

// SweepObservations returns what all sweeps so far have shown.
func (a *App) SweepObservations(ctx context.Context) (sweep.Observations, error) {
	return sweep.Observe(ctx, a.Store)
}
