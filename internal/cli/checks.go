package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/change"
	"whet/internal/detect/check"
	"whet/internal/query"
	"whet/internal/trace"
)

func init() { register(groupImprove, checksCommand) }

func checksCommand(s *session) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:     "checks",
		Short:   "List what agents must never do, and how often they did",
		Example: "  whet checks --agent support",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			rows, err := a.Read().List(ctx, "checks", query.Selection{Where: map[string]string{"agent": agent}})
			if err != nil {
				return err
			}
			return s.printRows(rows, "No checks. `"+s.command("checks add --help")+"` shows how to write one.",
				"id", "agent", "status", "mode", "tool", "message")
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "only this agent's")
	cmd.AddCommand(addCheckCommand(s))
	return cmd
}

func expressionFlags(cmd *cobra.Command, c *check.Check) {
	cmd.Flags().StringVar(&c.Tool, "tool", "", "try it on calls to this tool, or with '*' to any, and not on replies")
	cmd.Flags().StringVar(&c.Forbid, "forbid", "", "a CEL expression that is true of a breach")
}

func addCheckCommand(s *session) *cobra.Command {
	var (
		add change.Addition
		c   check.Check
	)
	cmd := &cobra.Command{
		Use:   "add MESSAGE",
		Short: "Apply a check of your own, which watches or blocks",
		Example: `  whet checks add --agent support --tool refund --forbid 'args.amount > 100' --mode block "Refund 100 at most."
  whet checks add --agent support --ask "Did it promise a refund date?" "Promise no dates."`,
		Args: cobra.ExactArgs(1),
		RunE: s.writing(func(ctx context.Context, a *app.App, args []string) (err error) {
			if add.Change.PatternID == "" {
				if add.Change.Agent, err = s.agent(ctx, a, add.Change.Agent); err != nil {
					return err
				}
			}
			c.Message = args[0]
			add.Change.Kind, add.Change.Text = trace.ChangeCheck, c.Text()
			added, err := a.Clerk().Add(ctx, add)
			return s.printDecision(ctx, a, added, err)
		}),
	}
	expressionFlags(cmd, &c)
	flags := cmd.Flags()
	flags.StringVar(&add.Change.Agent, "agent", "", "the agent that it holds for")
	flags.StringVar(&c.Ask, "ask", "", "a question that a model answers of each conversation; yes is a breach")
	flags.StringVar((*string)(&c.Mode), "mode", string(check.Watch), "watch, or block to keep the tool call from running")
	flags.StringVar(&add.Change.PatternID, "pattern", "", "the pattern that blocking should stop, which puts it on trial")
	flags.StringVar((*string)(&add.Change.Audience), "audience", "everyone",
		"everyone, role:NAME, channel:NAME or user:NAME")
	additionFlags(cmd, &add)
	return cmd
}
