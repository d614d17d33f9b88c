package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"whet/internal/capture/assemble"
	"whet/internal/capture/journal"
	"whet/internal/capture/logs"
	"whet/internal/capture/otlp"
	"whet/internal/capture/posted"
	"whet/internal/store"
	"whet/internal/trace"
)

// Post stores all of the items or none, and returns the row that each made.
func (a *App) Post(ctx context.Context, items ...posted.Item) ([]store.Row, error) {
	if err := journal.Drain(ctx, a.Dir, a.Store); err != nil { // an item may name a call that has only just ended
		return nil, err
	}
	refs, err := posted.Store(ctx, a.Store, a.Redactor(), a.Config(), items)
	if _, ok := errors.AsType[posted.Error](err); ok {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	} else if err != nil {
		return nil, err
	}
	rows := make([]store.Row, len(refs))
	for i, ref := range refs {
		if rows[i], err = store.RowByID(ctx, a.Store, ref.View, ref.ID); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Receive stores an OTLP request. agent, if set, overrides the names in it.
func (a *App) Receive(ctx context.Context, e otlp.Export, agent string) error {
	if err := journal.Drain(ctx, a.Dir, a.Store); err != nil { // the proxy may have seen the same calls
		return err
	}
	intake := otlp.Intake{Store: a.Store, Redactor: a.Redactor(), Rows: a.rows, Source: otlp.Source, Agent: func(logged string) string {
		return cmp.Or(trace.AgentName(a.Redactor().Name(logged)), logs.DefaultAgent)
	}}
	for i := range e.Spans {
		e.Spans[i].Agent = cmp.Or(agent, e.Spans[i].Agent)
	}
	for i := range e.Events {
		e.Events[i].Agent = cmp.Or(agent, e.Events[i].Agent)
	}
	if _, err := intake.Add(ctx, e.Spans); err != nil || len(e.Events) == 0 {
		return err
	}
	rows := a.rows()
	intake.AddEvents(rows, e.Events, logs.ParseEvent)
	_, err := a.Store.Write(ctx, rows.Take())
	return err
}

func (a *App) rows() *assemble.Assembler { return assemble.New(a.Redactor(), a.Config()) }
