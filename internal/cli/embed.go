package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/trace"
)

func init() { register(groupDiagnose, embedCommand) }

func embedCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:     "embed",
		Short:   "Download the embedding model that whet.yaml names, and embed what is stored",
		Example: "  whet embed",
		Args:    cobra.NoArgs,
		RunE: s.writing(func(ctx context.Context, a *app.App, _ []string) error {
			e, err := a.Searcher(s.notes.progress).Embed(ctx)
			s.notes.endProgress()
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(e)
			}
			s.out.line("%s has embedded %s of %s.", e.Model, trace.Number(e.Embedded), trace.Count(e.Turns, "turn"))
			if e.Embedded < e.Turns {
				s.out.line("An endpoint gets no sensitive turn, and none of an agent without `model_calls: true`.")
			}
			return nil
		}),
	}
}
