package critic

import (
	"context"

	"whet/internal/model/consult"
	"whet/internal/store"
)

// Read has the critic read the turns of a conversation that no model has, for a trial. It raises signals, and proposes
// nothing: a rule against the failure is being tried already.
func Read(ctx context.Context, env consult.Env, conversationID string) error {
	for previous := ""; ; {
		unread, err := env.Unread(ctx, conversationID)
		if err != nil || len(unread) == 0 || unread[len(unread)-1].ID == previous {
			return err
		}
		last := unread[len(unread)-1]
		x, f, err := examine(ctx, env, last)
		if err != nil {
			return err
		}
		if f.ending == void { // it saw something, and could not show where: that is no pass
			return nil
		}
		f.ending, previous = nothing, last.ID
		if err := env.Update(ctx, func(tx *store.Tx) error { return x.commit(ctx, tx, f) }); err != nil {
			return err
		}
	}
}
