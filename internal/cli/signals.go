package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/capture/posted"
	"whet/internal/query"
	"whet/internal/trace"
)

func init() { register(groupCapture, signalsCommand) }

func signalsCommand(s *session) *cobra.Command {
	var (
		agent, kind, source, pattern string
		limit                        int
	)
	cmd := &cobra.Command{
		Use:     "signals",
		Short:   "List what has been noticed, the latest first",
		Example: "  whet signals --agent reed --kind tool_error",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = s.reading(func(ctx context.Context, a *app.App, _ []string) error {
		if s.json && !cmd.Flags().Changed("limit") {
			limit = 0
		}
		rows, err := a.Read().List(ctx, "signals", query.Selection{Limit: limit,
			Where: map[string]string{"agent": agent, "kind": kind, "source": source, "pattern_id": pattern}})
		if err != nil {
			return err
		}
		if limit > 0 && len(rows) == limit && !s.json {
			s.notes.line("These are the latest %d; --limit 0 lists all.", limit)
		}
		return s.printDiagnosed(ctx, a, rows, "No signals"+matching(agent, kind, source, pattern)+".",
			"at", "agent", "source", "kind", "severity", "pattern_id", "evidence")
	})
	cmd.Flags().StringVar(&agent, "agent", "", "only this agent's")
	cmd.Flags().StringVar(&kind, "kind", "", "only those of this kind")
	cmd.Flags().StringVar(&source, "source", "", "only those from this source, such as detector or person")
	cmd.Flags().StringVar(&pattern, "pattern", "", "only those in this pattern")
	cmd.Flags().IntVar(&limit, "limit", 50, "how many to list; 0, and the default with --json, is all")
	cmd.AddCommand(addSignalCommand(s), readCommand(s))
	return cmd
}

func addSignalCommand(s *session) *cobra.Command {
	signal := posted.Signal{Source: trace.SourcePerson}
	cmd := &cobra.Command{
		Use:     "add EVIDENCE",
		Short:   "Report something that went wrong",
		Example: `  whet signals add --agent reed --remedy "Quote prices in euros." "It quoted a price in dollars"`,
		Args:    cobra.ExactArgs(1),
		RunE: s.writing(func(ctx context.Context, a *app.App, args []string) (err error) {
			if signal.Evidence, err = s.text(ctx, args[0], ""); err != nil {
				return err
			}
			if signal.TurnID == "" && signal.CallID == "" {
				if signal.Agent, err = s.agent(ctx, a, signal.Agent); err != nil {
					return err
				}
			}
			rows, err := a.Intake().Post(ctx, signal)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(rows[0])
			}
			s.out.line("Added signal %s. `%s` groups it with others like it.", rows[0].Get("id"), s.command("cycle"))
			return nil
		}),
	}
	cmd.Flags().StringVar(&signal.Agent, "agent", "", "the agent (default: the only one)")
	cmd.Flags().StringVar(&signal.Kind, "kind", "reported", "what sort of failure it is")
	cmd.Flags().StringVar(&signal.Severity, "severity", "warning", "info, warning or critical")
	cmd.Flags().StringVar(&signal.Remedy, "remedy", "", "what the agent should do instead")
	cmd.Flags().StringVar(&signal.Conversation, "conversation", "",
		"where it happened: the conversation's id, in your logs or in Whet")
	cmd.Flags().StringVar(&signal.TurnID, "turn", "", "where it happened: a turn's id")
	cmd.Flags().StringVar(&signal.CallID, "call", "", "where it happened: a call's id")
	return cmd
}

func readCommand(s *session) *cobra.Command {
	var agent, kind string
	cmd := &cobra.Command{
		Use:   "read CONVERSATION...",
		Short: "Say that you have read conversations, and reported any failure in them",
		Long: "Say that you have read conversations, and reported any failure in them. " +
			"A trial of a reported failure counts only the conversations that were read.",
		Example: "  whet signals read --agent reed --kind rude chat-17 chat-18",
		Args:    cobra.MinimumNArgs(1),
		RunE: s.reading(func(ctx context.Context, a *app.App, names []string) (err error) {
			if agent, err = s.agent(ctx, a, agent); err != nil {
				return err
			}
			readings := make([]posted.Item, len(names))
			for i, name := range names {
				readings[i] = posted.Reading{Place: posted.Place{Agent: agent, ConversationID: name}, Kind: kind}
			}
			rows, err := a.Intake().Post(ctx, readings...)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(rows)
			}
			s.out.line("Noted %s as read.", trace.Count(len(rows), "conversation"))
			return nil
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "the agent (default: the only one)")
	cmd.Flags().StringVar(&kind, "kind", "", "the kind of signal that you looked for (default: all that you report)")
	return cmd
}
