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
		agent, conversation, file string
		observations              bool
		to                        trace.Recipient
	)
	cmd := &cobra.Command{
		Use:   "context",
		Short: "Print the text to add to the prompt of an agent that does not use the proxy",
		Example: `  whet context --agent reed --conversation "$SESSION_ID"
  whet context --agent shop --write AGENTS.md`,
		Args: cobra.NoArgs,
	}
	show := func(ctx context.Context, a *app.App, _ []string) (err error) {
		if agent, err = s.agent(ctx, a, agent); err != nil {
			return err
		}
		if file != "" {
			return s.writeContext(ctx, a, agent, file, to)
		}
		given, err := a.Briefer().Context(ctx, agent, conversation, to)
		if observations && err == nil {
			given, err = a.Briefer().WithObservations(ctx, given)
		}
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
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if file != "" {
			return s.writing(show)(cmd, args)
		}
		return s.reading(show)(cmd, args)
	}
	cmd.Flags().StringVar(&agent, "agent", "", "the agent (default: the only one)")
	cmd.Flags().StringVar(&conversation, "conversation", "", "the conversation's id in your logs: its text is pinned, and it takes part in trials")
	cmd.Flags().StringVar(&to.User, "user", "", "who the conversation is with")
	cmd.Flags().StringVar(&to.Role, "role", "", "that user's role")
	cmd.Flags().StringVar(&to.Channel, "channel", "", "the conversation's channel")
	cmd.Flags().StringVar(&file, "write", "", "keep the text in a marked block of this file, such as AGENTS.md, through every apply and revert")
	cmd.Flags().BoolVar(&observations, "observations", false, "add what whet observe has noted, which nobody has approved")
	cmd.MarkFlagsMutuallyExclusive("write", "conversation")
	cmd.MarkFlagsMutuallyExclusive("write", "observations")
	return cmd
}

func (s *session) writeContext(ctx context.Context, a *app.App, agent, file string, to trace.Recipient) error {
	given, err := a.Briefer().WriteContext(ctx, agent, file, to)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.out.json(given)
	}
	s.out.line("%s has %s of %s, and will follow every apply and revert. Delete the marked block to stop that.",
		file, trace.Count(len(given.Changes), "change"), agent)
	return nil
}
