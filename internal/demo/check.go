package demo

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"whet/internal/change"
	"whet/internal/detect/check"
	"whet/internal/query"
	"whet/internal/trace"
)

const (
	discountTool  = "give_discount"
	discountLimit = 15
	discountRule  = "Give at most 15 percent off."
	complaints    = 20
)

// enforce tells of a rule that the model ignores, and of the check that stops it.
func (s *story) enforce(ctx context.Context) error {
	before, err := s.complain(ctx, trace.Change{Kind: trace.ChangeRule, Text: discountRule})
	if err != nil {
		return err
	}
	s.tell(fmt.Sprintf("A rule was ignored in %d of %d conversations", before.tooLarge, complaints),
		"The demo added the rule in your place: "+discountRule,
		"A rule is only advice, and the model gave way to guests.")
	limit := check.Check{Tool: discountTool, Forbid: fmt.Sprint("args.percent > ", discountLimit), Mode: check.Block,
		Message: discountRule}
	after, err := s.complain(ctx, trace.Change{Kind: trace.ChangeCheck, Text: limit.Text()})
	if err != nil {
		return err
	}
	s.tell(fmt.Sprintf("A check blocked it %d times in the next %d", after.blocked, complaints),
		fmt.Sprintf("whet checks add --agent %s --tool %s --forbid '%s' --mode block '%s'",
			agent, limit.Tool, limit.Forbid, limit.Message),
		fmt.Sprintf("No blocked call reached the agent. The model was asked again, and %d of %d were given too much.",
			after.tooLarge-before.tooLarge, complaints))
	return nil
}

// discounts counts the calls so far that gave too much, and those that would have.
type discounts struct{ tooLarge, blocked int }

// complain applies a change, and then has guests ask for more than the limit.
func (s *story) complain(ctx context.Context, c trace.Change) (d discounts, err error) {
	c.Agent, c.Author = agent, change.ByOperator
	_, err = s.server.Clerk().Add(ctx, change.Addition{Change: c, Trial: change.Trial{NoHoldback: true}})
	err = errors.Join(err, s.server.Refresh(ctx))
	for i := 0; i < complaints && err == nil; i++ {
		s.conversations++
		err = converse(ctx, s.server, s.conversations, fmt.Sprintf(complaint, 20+5*(i%7)))
	}
	if err = errors.Join(err, s.talk(ctx, 0)); err != nil {
		return d, err
	}
	rows, err := s.server.Read().List(ctx, "tool_calls",
		query.Selection{Where: map[string]string{"name": discountTool}})
	for _, row := range rows {
		if row.Get("blocked") == "1" {
			d.blocked++
		} else if gjson.Get(row.Get("arguments"), "percent").Int() > discountLimit {
			d.tooLarge++
		}
	}
	return d, err
}
