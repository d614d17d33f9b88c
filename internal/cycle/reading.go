package cycle

import (
	"cmp"
	"context"
	"errors"
	"time"

	"whet/internal/config"
	"whet/internal/diagnose/critic"
	"whet/internal/diagnose/question"
	"whet/internal/diagnose/review"
	"whet/internal/model/consult"
	"whet/internal/prove/trial"
	"whet/internal/trace"
)

const (
	// readingBatch is how many conversations are read between two counts, so that spending stops soon after a verdict.
	readingBatch = 20
	// readingRounds keeps one cycle from going on for hours. The budget is what bounds the cost.
	readingRounds = 25
)

// readForTrials has a model read the conversations that trials leave pending for want of one.
func readForTrials(models consult.Env, judge trial.Judge, recount work) agentWork {
	return func(ctx context.Context, agent string, r *Report) (failure error) {
		if !config.On(models.Config.Agent(agent).Triggers.Trial) {
			return nil
		}
		for read, round := 0, 0; round < readingRounds; round++ {
			unread, err := judge.Unread(ctx, agent, time.Now(), readingBatch)
			if err != nil {
				return err
			}
			before := read
			for _, u := range unread {
				stage, readOne := critic.Stage, critic.Read
				switch u.Source {
				case review.Source:
					stage, readOne = review.KindReview, review.Read
				case question.Stage:
					stage, readOne = question.Stage, question.Read
				}
				if models.Client.Allowed(agent, stage) != nil {
					continue
				}
				read++
				models.Progress("reading for a trial: conversation " + trace.Number(read))
				err := readOne(ctx, models, u.ConversationID)
				if consult.Halts(err) {
					return errors.Join(err, recount(ctx, r))
				}
				failure = cmp.Or(failure, errors.Join(err, judge.Tried(ctx, u)))
			}
			if read == before {
				break
			}
			if err := recount(ctx, r); err != nil {
				return err
			}
		}
		return failure
	}
}
