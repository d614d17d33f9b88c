package outcome

import (
	"context"
	"slices"
	"strings"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
)

// Pair is a failed conversation beside the nearest passed one.
type Pair struct {
	PassedID string
	Inferred bool
	Rows     []Row
}

// Row is a change that either of the two made, or that both did. A side that did not is nil.
type Row struct {
	Failed, Passed *Side
	// Kind is that of the signal about this row, or "".
	Kind string
}

// Side is one call in a Row.
type Side struct {
	Tool, TurnID string
	Arguments    []Argument
}

// Argument is one argument of a call, as text.
type Argument struct {
	Name, Value string
	Differs     bool
}

// Beside returns nil unless the conversation was contrasted with a passed one.
func Beside(ctx context.Context, q store.Querier, cfg *config.Config, c trace.Conversation) (*Pair, error) {
	peers, err := store.All(ctx, q, func(p *Pair) []any { return []any{&p.PassedID, &p.Inferred} },
		`SELECT peer_id, task = '' OR task <> ? FROM run_peer p JOIN run ON run.conversation_id = peer_id
		WHERE p.conversation_id = ? AND nearest`, c.Task, c.ID)
	if err != nil || len(peers) == 0 {
		return nil, err
	}
	tools, err := loadToolbox(ctx, q, cfg)
	if err != nil {
		return nil, err
	}
	runs, err := (&judge{q, tools, map[string]*Run{}}).read(ctx, c.Agent, c.ID, peers[0].PassedID)
	if err != nil || len(runs) < 2 {
		return nil, err
	}
	signals, err := store.Signals(ctx, q, store.SignalFilter{ConversationID: c.ID})
	signals = slices.DeleteFunc(signals, func(s trace.Signal) bool { return s.Source != trace.SourceContrast })
	peers[0].Rows = align(runs[0], runs[1], signals)
	return &peers[0], err
}

// align marks only what the signals blame: another passed run may excuse a difference between these two.
func align(failed, passed *Run, signals []trace.Signal) []Row {
	c := comparison{failed, []*Run{passed}, map[[2]string]bool{}}
	rows, left := make([]Row, len(failed.Actions)), slices.Clone(passed.Actions)
	blamed := make([][]string, len(rows))
	for i, a := range failed.Actions {
		if j := slices.IndexFunc(signals, func(s trace.Signal) bool { return s.ToolCallID == a.ID }); j >= 0 {
			rows[i].Kind, blamed[i] = signals[j].Kind, signals[j].Detail.Remedy.Fields
		}
		rows[i].Failed = sideOf(a, blamed[i])
	}
	sameTool := func(a Action) func(Action) bool { return calling(a.Name) }
	for _, fits := range []func(Action) func(Action) bool{c.equal, c.onSameRecord, sameTool} {
		for i, a := range failed.Actions {
			j := slices.IndexFunc(left, fits(a))
			if j >= 0 && rows[i].Passed == nil && rows[i].Kind != trace.KindExtraAction {
				rows[i].Passed = sideOf(left[j], blamed[i])
				left = slices.Delete(left, j, j+1)
			}
		}
	}
	for _, a := range left {
		row := Row{Passed: sideOf(a, nil)}
		if slices.ContainsFunc(signals, func(s trace.Signal) bool {
			return s.Kind == trace.KindMissingAction && s.Detail.Subject == a.Name
		}) {
			row.Kind = trace.KindMissingAction
		}
		rows = append(rows, row)
	}
	return rows
}

func sideOf(a Action, differing []string) *Side {
	side := &Side{Tool: a.Name, TurnID: a.TurnID}
	names, values := parseArguments(a.Arguments)
	for _, name := range names {
		differs := slices.ContainsFunc(differing, func(p string) bool { return strings.HasPrefix(p+".", name+".") })
		side.Arguments = append(side.Arguments, Argument{name, values[name].text(600), differs})
	}
	return side
}
