package replay

import (
	"context"
	"slices"

	"whet/internal/prove/junit"
	"whet/internal/store"
	"whet/internal/trace"
)

// Save adds turns to the regression suite.
func Save(ctx context.Context, tx *store.Tx, turns []string) error {
	return tx.Run(ctx, `INSERT OR IGNORE INTO suite (turn_id, agent, conversation_id, passed)
		SELECT id, agent, conversation_id, (SELECT verdict FROM replay WHERE turn_id = turn.id ORDER BY rowid DESC LIMIT 1) IS 'fixed'
		FROM turn WHERE id IN (SELECT value FROM json_each(?))`, store.List(turns))
}

// Unsave takes turns out of the suite.
func Unsave(ctx context.Context, tx *store.Tx, turns []string) error {
	return tx.Run(ctx, "DELETE FROM suite WHERE turn_id IN (SELECT value FROM json_each(?))", store.List(turns))
}

// Suite lists the saved turns of an agent, or of all for "".
func Suite(ctx context.Context, q store.Querier, agent string) ([]string, error) {
	return store.Column[string](ctx, q, "SELECT turn_id FROM suite WHERE ? IN ('', agent) ORDER BY agent, turn_id", agent)
}

// RunSuite is Run for saved turns. A known-bad turn that was fixed once and fails again is a regression.
func (r Replayer) RunSuite(ctx context.Context, plan Plan) ([]Result, error) {
	results, err := r.Run(ctx, plan)
	if err != nil {
		return results, err
	}
	return results, r.Store.Update(ctx, func(tx *store.Tx) error {
		passed, err := store.Column[string](ctx, tx, "SELECT turn_id FROM suite WHERE passed")
		for i := range results {
			switch result := &results[i]; {
			case err != nil:
			case result.Verdict == Fixed && plan.ChangeID == "":
				err = tx.Run(ctx, "UPDATE suite SET passed = 1 WHERE turn_id = ?", result.TurnID)
			case result.Verdict == Gap && slices.Contains(passed, result.TurnID):
				result.Verdict, result.Note = Regression, "was fixed, and now "+result.Note
				err = tx.Run(ctx, "UPDATE replay SET verdict = ?, note = ? WHERE id = ?", string(result.Verdict), result.Note, result.ID)
			}
		}
		return err
	})
}

// suiteOf is results as JUnit. A gap is a known failure, so it is skipped, as is what is pending.
func suiteOf(results []Result) junit.Suite {
	suite := junit.Suite{Name: "whet replay"}
	for _, r := range results {
		c := junit.Case{Class: r.Agent, Name: "turn " + r.TurnID,
			Out: string(r.Verdict) + ": " + trace.Clip(r.Attempts[0].Response, 2000)}
		switch r.Verdict {
		case Regression:
			c.Failure = &junit.Message{Text: r.Note}
		case Error:
			c.Error = &junit.Message{Text: r.Note}
		case Gap, Pending:
			c.Skipped = &junit.Message{Text: r.Note}
		}
		suite.Cases = append(suite.Cases, c)
	}
	return suite
}
