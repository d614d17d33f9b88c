package replay

import (
	"context"

	"whet/internal/change"
	"whet/internal/model/llm"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/trace"
)

// The model that drafts is shown so many characters of a query and of a reply.
const (
	shownQuery = 2000
	shownReply = 3000
)

// Draft has the judge's model propose a rule for a backlog item, and returns the change's id.
// It returns "" where there is no model, where no rule would help, or where that rule was decided before.
func (r Replayer) Draft(ctx context.Context, item Item) (string, error) {
	client := llm.New(r.Store, r.Config)
	if client.Allowed(item.Agent, judgeStage) != nil || item.Place == NewSource {
		return "", nil
	}
	turn, err := store.Turn(ctx, r.Store, item.Turns[0])
	if err != nil || turn.Withheld() && !r.Config.Agent(item.Agent).SendSensitive {
		return "", err
	}
	reply := turn.Calls[len(turn.Calls)-1].Message.Text()
	req, err := r.judgeRequest("draft", turn, map[string]string{"finding": item.Note,
		"query": trace.Clip(turn.QueryText, shownQuery), "reply": trace.Clip(reply, shownReply)})
	if err != nil {
		return "", err
	}
	type drafted struct {
		Rule string `json:"rule"`
	}
	answer, err := llm.Ask[drafted](ctx, client, req)
	text := redact.New(r.Config.Redact).String(trace.OneLine(answer.Rule))
	if err != nil || text == "" {
		return "", err
	}
	c := trace.Change{ID: trace.ShortID("c", Stage, item.Agent, text), Agent: item.Agent, PatternID: item.PatternID, Text: text,
		Author: Stage, Rationale: item.Note}
	err = r.Store.Update(ctx, func(tx *store.Tx) (err error) {
		c, _, err = change.Propose(ctx, tx, c, turn.ConversationID)
		return err
	})
	if c.Status != trace.ChangeProposed {
		return "", err
	}
	return c.ID, err
}
