package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/trace"
)

func init() { register(groupKeep, forgetCommand) }

func forgetCommand(s *session) *cobra.Command {
	var user, conversation string
	cmd := &cobra.Command{
		Use:     "forget (--user U | --conversation C)",
		Short:   "Erase a user's conversations, or one, and all that was derived from them",
		Example: "  whet forget --user u-4471",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			if user == "" && conversation == "" {
				return usagef("name a --user or a --conversation")
			}
			if a.Scratch {
				return errNoWorkspace
			}
			f, err := a.Eraser().Forget(ctx, user, conversation)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(f)
			case len(f.Conversations)+len(f.Changes) == 0:
				s.out.line("Nothing was erased: no conversation of %s is stored here. Imports will leave out what that user has said until now.", user)
			default:
				s.out.line("Erased %s, and the text of %s derived from them. Importing their logs again will not bring them back.",
					trace.Count(len(f.Conversations), "conversation"), trace.Count(len(f.Changes), "change"))
			}
			s.printClosed(f.Closed)
			s.out.heading("Copies that Whet cannot reach")
			for _, place := range f.OutOfReach {
				s.out.line("  %s", place)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&user, "user", "", "every conversation that this user spoke in")
	cmd.Flags().StringVar(&conversation, "conversation", "", "a conversation's id, or your own name for it")
	cmd.MarkFlagsMutuallyExclusive("user", "conversation")
	return cmd
}

// printClosed names the conversations that their clients may go on with.
func (s *session) printClosed(names []string) {
	const most = 10
	if len(names) == 0 {
		return
	}
	s.out.heading("No longer recorded")
	for _, name := range names[:min(len(names), most)] {
		s.out.line("  %s", name)
	}
	if len(names) > most {
		s.out.line("  and %s more; --json lists them", trace.Number(len(names)-most))
	}
	s.out.line("Later calls would repeat the erased text. If one of these goes on, clear its history and give it a new name.")
}
