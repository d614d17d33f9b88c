package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

// Action is what was decided.
type Action string

// The actions on a change. Other packages log their own, on patterns.
const (
	Approve Action = "approve"
	Reject  Action = "reject"
	Revert  Action = "revert"
	Edit    Action = "edit"
	// Release gives a change to every conversation, since its trial is over.
	Release Action = "release"
	// Restore is an action on a version.
	Restore Action = "restore"
)

// ActionNamed returns the action that an operator may ask for by a name.
func ActionNamed(name string) (Action, error) {
	if action := Action(name); slices.Contains([]Action{Approve, Reject, Revert, Edit}, action) {
		return action, nil
	}
	return "", fmt.Errorf("action %q %w; use approve, reject, revert or edit", name, store.ErrNotFound)
}

// Who decides, where it is no operator with a name.
const (
	// Operator is whoever has the operator's token, or can write to the workspace.
	Operator = "operator"
	// Whet decides when a trial ends, and where an agent is opted into auto-apply.
	Whet = "whet"
)

// By is who decided, and why. Reason must already be redacted, unless a Decider is given it.
type By struct{ Operator, Reason string }

// about adds what a change's id does not tell a reader of the log: that it came from a file, and what it removes.
// It quotes no text, which may have to be forgotten.
func (by By) about(c trace.Change) By {
	var notes []string
	if c.Author == ByFile {
		notes = append(notes, strings.TrimSuffix(c.Rationale, "."))
	}
	if c.Text == "" {
		notes = append(notes, "Removes "+c.Replaces)
	}
	if len(notes) > 0 {
		by.Reason = strings.TrimSpace(by.Reason + " (" + strings.Join(notes, ". ") + ".)")
	}
	return by
}

// Log appends to the record of decisions, in the transaction that carries one out.
func Log(ctx context.Context, tx *store.Tx, action Action, agent, subject string, by By) error {
	return tx.Run(ctx, "INSERT INTO decision (at, operator, action, subject, agent, reason) VALUES (?, ?, ?, ?, ?, ?)",
		time.Now().UnixMilli(), cmp.Or(by.Operator, Operator), string(action), subject, agent, by.Reason)
}
