package store

import (
	"cmp"
	"context"
	"strings"
	"time"

	"whet/internal/trace"
)

// Filters say which rows to load. Each needs a scope: ids, or what the rows belong to. One whose scope is empty selects
// nothing, so that a missing id never reads as "all". Rows that are picked by IDs come in the order of that list.

// Order is the direction in time in which rows come.
type Order int

// The orders.
const (
	Earliest Order = iota
	Latest
)

// Span is a stretch of the sequence, as Follow gives it. Without Through it has no end, and is no scope.
type Span struct{ After, Through int64 }

// Position is a place among a conversation's turns.
type Position struct {
	At  time.Time
	Ord int64
}

// ConversationFilter picks conversations. An agent's come in the order in which they ended.
type ConversationFilter struct {
	IDs     []string
	Agent   string
	NoEvals bool
	Changed Span
	Order   Order
	Limit   int
}

// TurnFilter picks turns.
type TurnFilter struct {
	IDs             []string
	ConversationID  string
	ConversationIDs []string
	// From is the first position that is wanted, and Before the first that is not.
	From, Before *Position
	Changed      Span
	Order        Order
	Limit        int
}

// CallFilter picks calls.
type CallFilter struct{ IDs, TurnIDs []string }

// EventFilter picks events. Those of a span come conversation by conversation.
type EventFilter struct {
	IDs            []string
	ConversationID string
	Changed        Span
	Order          Order
	Limit          int
	Offset         int
}

// SignalFilter picks signals.
type SignalFilter struct {
	IDs             []string
	ConversationID  string
	ConversationIDs []string
	PatternID       string
	Changed         Span
	Since           time.Time
	Order           Order
	Limit           int
}

// PatternFilter picks patterns, the worst first.
type PatternFilter struct {
	IDs      []string
	Agent    string
	AnyAgent bool
	// Unresolved keeps those that still want a remedy: open or regressed, and above info.
	Unresolved bool
	Limit      int
}

// Pick loads the rows whose ids a statement selects, in its order. It is for the selections that no filter has:
//
//	store.Pick(ctx, q, store.Signals, "SELECT id FROM signal WHERE …", args...)
func Pick[T any, F interface{ Only(ids []string) F }](ctx context.Context, q Querier,
	load func(context.Context, Querier, F) ([]T, error), statement string, args ...any) ([]T, error) {
	ids, err := Column[string](ctx, q, statement, args...)
	if err != nil {
		return nil, err
	}
	var f F
	return load(ctx, q, f.Only(ids))
}

// Only returns the filter for some ids.
func (ConversationFilter) Only(ids []string) ConversationFilter { return ConversationFilter{IDs: ids} }

// Only returns the filter for some ids.
func (TurnFilter) Only(ids []string) TurnFilter { return TurnFilter{IDs: ids} }

// Only returns the filter for some ids.
func (CallFilter) Only(ids []string) CallFilter { return CallFilter{IDs: ids} }

// Only returns the filter for some ids.
func (EventFilter) Only(ids []string) EventFilter { return EventFilter{IDs: ids} }

// Only returns the filter for some ids.
func (SignalFilter) Only(ids []string) SignalFilter { return SignalFilter{IDs: ids} }

// Only returns the filter for some ids.
func (PatternFilter) Only(ids []string) PatternFilter { return PatternFilter{IDs: ids} }

func (f ConversationFilter) selection() selection {
	s := selection{table: "conversation", ids: f.IDs, limit: f.Limit}
	s.within(f.Agent != "", "agent = ?", f.Agent)
	s.where(f.NoEvals, "source <> ?", trace.SourceEval)
	s.changed(f.Changed)
	s.order = "seq"
	if f.Agent != "" {
		s.order = f.Order.of("ended_at")
	}
	return s
}

func (f TurnFilter) selection() selection {
	s := selection{table: "turn", ids: f.IDs, limit: f.Limit, order: f.Order.of("started_at", "ord")}
	s.changed(f.Changed)
	s.scoped = false // turns have no index by sequence alone
	s.within(f.ConversationID != "", "conversation_id = ?", f.ConversationID)
	s.within(len(f.ConversationIDs) > 0, "conversation_id IN (SELECT value FROM json_each(?))", List(f.ConversationIDs))
	if f.From != nil {
		s.where(true, "(started_at, ord) >= (?, ?)", f.From.At.UnixMilli(), f.From.Ord)
	}
	if f.Before != nil {
		s.where(true, "(started_at, ord) < (?, ?)", f.Before.At.UnixMilli(), f.Before.Ord)
	}
	return s
}

func (f CallFilter) selection() selection {
	s := selection{table: "call", ids: f.IDs, order: "started_at, ord"}
	s.within(len(f.TurnIDs) > 0, "turn_id IN (SELECT value FROM json_each(?))", List(f.TurnIDs))
	return s
}

func (f EventFilter) selection() selection {
	// The plus signs keep SQLite from choosing an index for the order over one for the condition.
	s := selection{table: "event", ids: f.IDs, limit: f.Limit, offset: f.Offset,
		order: f.Order.of("+agent", "+conversation_id", "+at", "+ord")}
	if f.ConversationID != "" {
		s.table, s.order = "event INDEXED BY event_conversation", f.Order.of("at", "ord")
		s.within(true, "conversation_id = ?", f.ConversationID)
	}
	s.changed(f.Changed)
	return s
}

func (f SignalFilter) selection() selection {
	s := selection{table: "signal", ids: f.IDs, limit: f.Limit, order: f.Order.of("+at", "+id")}
	if f.PatternID != "" { // which has an index in this order
		s.order = f.Order.of("at", "id")
	}
	s.within(f.ConversationID != "", "conversation_id = ?", f.ConversationID)
	s.within(len(f.ConversationIDs) > 0, "conversation_id IN (SELECT value FROM json_each(?))", List(f.ConversationIDs))
	s.within(f.PatternID != "", "pattern_id = ?", f.PatternID)
	s.changed(f.Changed)
	s.where(!f.Since.IsZero(), "at >= ?", f.Since.UnixMilli())
	return s
}

func (f PatternFilter) selection() selection {
	s := selection{table: "pattern", ids: f.IDs, limit: f.Limit, order: "score DESC, id", scoped: f.AnyAgent}
	s.where(true, "signals > 0")
	s.within(f.Agent != "", "agent = ?", f.Agent)
	s.where(f.Unresolved, "status IN ('open', 'regressed') AND severity <> 'info'")
	return s
}

func (o Order) of(columns ...string) string {
	if o == Latest {
		return strings.Join(columns, " DESC, ") + " DESC"
	}
	return strings.Join(columns, ", ")
}

// selection is a filter as SQL. Its text varies only with which fields are set, since statements are kept.
type selection struct {
	table, order  string
	ids           []string
	conditions    string
	args          []any
	limit, offset int
	scoped        bool
}

func (s *selection) where(wanted bool, condition string, args ...any) {
	if wanted {
		s.conditions += " AND " + condition
		s.args = append(s.args, args...)
	}
}

// within is where for a condition that is a scope.
func (s *selection) within(wanted bool, condition string, args ...any) {
	s.where(wanted, condition, args...)
	s.scoped = s.scoped || wanted
}

func (s *selection) changed(span Span) {
	s.where(span != Span{}, "seq > ?", span.After)
	s.within(span.Through != 0, "seq <= ?", span.Through)
}

func load[T any](ctx context.Context, q Querier, s selection, columns string, fields func(*T) []any) ([]T, error) {
	switch {
	case len(s.ids) == 1: // the commonest read by far
		s.where(true, "id = ?", s.ids[0])
	case s.ids != nil:
		s.table = "(SELECT key AS nth, value AS picked FROM json_each(?)) CROSS JOIN " + s.table + " ON id = picked"
		s.args, s.order = append([]any{List(s.ids)}, s.args...), "nth"
	case !s.scoped:
		return nil, nil
	}
	statement := "SELECT " + columns + " FROM " + s.table + " WHERE 1" + s.conditions + " ORDER BY " + s.order
	if s.limit != 0 || s.offset != 0 {
		statement += " LIMIT ? OFFSET ?"
		s.args = append(s.args, cmp.Or(s.limit, -1), s.offset)
	}
	return All(ctx, q, fields, statement, s.args...)
}
