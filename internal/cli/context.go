package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/trace"
)

func init() { register(groupImprove, contextCommand) }

func contextCommand(s *session) *cobra.Command {
	var (
		agent, conversation string
		to                  trace.Recipient
	)
	cmd := &cobra.Command{
		Use:     "context",
		Short:   "Print the text to add to the prompt of an agent that does not use the proxy",
		Example: `  whet context --agent reed --conversation "$SESSION_ID"`,
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) (err error) {
			if agent, err = a.SoleAgent(ctx, agent); err != nil {
				return err
			}
			given, err := a.Context(ctx, agent, conversation, to)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(given)
			case given.Text != "":
				s.out.line("%s", given.Text)
			case given.Version == 0:
				s.notes.line("No change has been applied to %s, so there is no text to add.", agent)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "the agent (default: the only one)")
	cmd.Flags().StringVar(&conversation, "conversation", "", "the conversation's id in your logs: its text is pinned, and it takes part in trials")
	cmd.Flags().StringVar(&to.User, "user", "", "who the conversation is with")
	cmd.Flags().StringVar(&to.Role, "role", "", "that user's role")
	cmd.Flags().StringVar(&to.Channel, "channel", "", "the conversation's channel")
	return cmd
}
