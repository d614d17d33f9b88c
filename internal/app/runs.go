package app

import (
	"cmp"
	"context"

	"whet/internal/capture/assemble"
	"whet/internal/capture/process"
	"whet/internal/change"
	"whet/internal/improve/sweep"
	"whet/internal/improve/tune"
	"whet/internal/shell"
	"whet/internal/store"
	"whet/internal/trace"
)

// noteJob adds a finished command's conversation and events to rows.
func noteJob(rows *assemble.Assembler, c trace.Conversation, o shell.Outcome) *assemble.Transcript {
	c.StartedAt = o.Started
	transcript := rows.Open(c, "")
	for i, e := range process.Events(c.Source, o) {
		e.ID, e.Agent, e.ConversationID, e.Ord = trace.NewID(), c.Agent, c.ID, int64(i)
		rows.Event(e)
	}
	return transcript
}

// Tune runs a spec, and returns the tuning's id. seed may be 0.
func (a *App) Tune(ctx context.Context, spec *tune.Spec, seed uint64, say func(string)) (string, error) {
	t := tune.Tuner{Dir: a.Dir, Store: a.Store, Config: a.Config(), Spec: spec, Seed: seed, Say: say,
		Rows: func(c trace.Conversation, o shell.Outcome) *trace.Batch {
			rows := a.rows()
			noteJob(rows, c, o)
			return rows.Take()
		},
		Observe: func(ctx context.Context) (string, error) {
			if _, err := a.FreeCycle(ctx); err != nil {
				return "", err
			}
			return a.Observations(ctx, spec.Agent)
		}}
	return t.Run(ctx)
}

// Genome returns as JSON the genome that an agent is to run with, and records that it has been given.
func (a *App) Genome(ctx context.Context, spec *tune.Spec) (string, error) {
	genome, id, err := tune.Applied(ctx, a.Store, spec)
	if err != nil {
		return "", err
	}
	return spec.Space.JSON(genome), a.Store.Update(ctx, func(tx *store.Tx) error { return change.MarkReached(ctx, tx, []string{id}) })
}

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
	t := noteJob(rows, trace.Conversation{ID: at.ID, Agent: agent, Source: sweep.Source, Meta: trace.Meta("").With("file", at.File)}, at.Run)
	t.Input(trace.TextMessage(trace.RoleUser, at.Prompt), assemble.Entry{Meta: trace.Meta("").With("route", string(at.Strategy))})
	reply := trace.TextMessage(trace.RoleAssistant, at.Reply)
	reply.Parts = append(reply.Parts, trace.Part{Type: trace.PartToolCall, Name: "submit_edit", Text: string(trace.Meta("").With("file", at.File))})
	t.Reply(reply, trace.Call{Usage: at.Usage, CostUSD: at.CostUSD, LatencyMS: new(at.Run.Took.Milliseconds()), Partial: true})
	t.Input(trace.Message{Role: trace.RoleTool, Parts: []trace.Part{{Type: trace.PartToolResult, Text: cmp.Or(at.Reason, string(at.Outcome)),
		IsError: at.Outcome == sweep.Rejected || at.Outcome == sweep.Stalled}}}, assemble.Entry{})
	return rows.Take()
}
