package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/prove/inspect"
)

func init() { register(groupDiagnose, inspectCommand) }

func inspectCommand(s *session) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "inspect TURN [OTHER]",
		Short: "Write all that happened in a turn into a folder, or compare what the model saw in two",
		Long: "Write all that happened in a turn into a folder, or compare what the model saw in two. " +
			"A call's id, as in X-Whet-Call, names its turn.",
		Example: `  whet inspect 06k2m4 --out turn/
  whet inspect 06k2m4 06k9xq`,
		Args: cobra.RangeArgs(1, 2),
		RunE: s.reading(func(ctx context.Context, a *app.App, args []string) error {
			if len(args) == 2 {
				return s.compareTurns(ctx, a, args[0], args[1])
			}
			turn, folder, err := inspect.Write(ctx, a.Dir, a.Store, args[0], out)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(struct {
					inspect.Turn
					Dir string `json:"dir"`
				}{turn, folder})
			case turn.Partial:
				s.notes.line("This turn is partial: its log lacks some of what the model saw.")
			}
			s.out.line("%s\n", folder)
			s.out.paragraph("", turn.Files[0].Text)
			return nil
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "the folder to write (default: one in the workspace)")
	return cmd
}

func (s *session) compareTurns(ctx context.Context, a *app.App, first, second string) error {
	differences, err := inspect.Compare(ctx, a.Store, first, second)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.out.json(differences)
	case len(differences) == 0:
		s.out.line("The model saw the same in both turns.")
	}
	for _, d := range differences {
		s.out.heading(d.Part)
		s.out.diff(d.Diff)
	}
	return nil
}
