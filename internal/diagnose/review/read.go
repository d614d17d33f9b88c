package review

import (
	"context"

	"whet/internal/model/consult"
)

// Read has the reviewer read the turns of a conversation that no model has, for a trial. It writes no report.
func Read(ctx context.Context, env consult.Env, conversationID string) error {
	unread, err := env.Unread(ctx, conversationID)
	if err != nil || len(unread) == 0 {
		return err
	}
	rv, err := newReviewer(ctx, env, &Report{Agent: unread[0].Agent}, 0)
	if err != nil {
		return err
	}
	return rv.check(ctx, unread)
}
