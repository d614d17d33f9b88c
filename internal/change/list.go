package change

import (
	"cmp"
	"context"

	"whet/internal/store"
	"whet/internal/trace"
)

// Filter picks changes, in the order in which they were proposed, or else in that of IDs.
// As with the store's filters, one that has no scope (IDs, Agent, AnyAgent or PatternID) selects nothing.
type Filter struct {
	IDs       []string
	Agent     string
	AnyAgent  bool
	PatternID string

	Kind   trace.ChangeKind
	Status trace.ChangeStatus
	Author string
	Order  store.Order
	Limit  int
}

// Only returns the filter for some ids, so that store.Pick takes List.
func (Filter) Only(ids []string) Filter { return Filter{IDs: ids} }

// List reads changes.
func List(ctx context.Context, q store.Querier, f Filter) ([]trace.Change, error) {
	if f.IDs == nil && f.Agent == "" && !f.AnyAgent && f.PatternID == "" {
		return nil, nil
	}
	from, where, order := "change", "1", "change.rowid"
	var args []any
	if f.IDs != nil {
		from = "(SELECT key AS nth, value AS picked FROM json_each(?)) CROSS JOIN change ON id = picked"
		order, args = "nth", []any{store.List(f.IDs)}
	} else if f.Order == store.Latest {
		order += " DESC"
	}
	for _, c := range []struct{ column, value string }{
		{"agent", f.Agent}, {"pattern_id", f.PatternID}, {"kind", string(f.Kind)}, {"status", string(f.Status)},
		{"author", f.Author},
	} {
		if c.value != "" {
			where += " AND " + c.column + " = ?"
			args = append(args, c.value)
		}
	}
	return store.All(ctx, q, fields, "SELECT "+columns+" FROM "+from+" WHERE "+where+" ORDER BY "+order+" LIMIT ?",
		append(args, cmp.Or(f.Limit, -1))...)
}
