package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/consult"
	"whet/internal/diagnose/review"
	"whet/internal/workspace"
)

func init() { register(groupDiagnose, reviewCommand) }

// reportFlags says what is done with reports besides printing them.
type reportFlags struct {
	out   string
	check bool
}

func (f *reportFlags) add(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&f.out, "out", "", "also write each report to this folder, as Markdown and as JSON")
	cmd.Flags().BoolVar(&f.check, "check", false, "exit 3 if anything critical or any warning is found")
	return cmd
}

func reviewCommand(s *session) *cobra.Command {
	var (
		flags reportFlags
		o     review.Options
	)
	reporting := func(kind string, cmd *cobra.Command) *cobra.Command {
		return s.modelCommand(flags.add(cmd), func(ctx context.Context, a *app.App, run app.ModelRun, _ []string) (func() error, error) {
			reports, err := a.Review(ctx, run, kind, o)
			return func() error { return s.printReports(reports, flags, err == nil) }, err
		})
	}
	cmd := reporting(review.KindReview, &cobra.Command{
		Use:     "review",
		Short:   "Check every new turn against the agent's identity, and write a report",
		Long:    "Check every new turn against the agent's identity and the taxonomy, and write a report. Without a model it reports what the detectors found, and says what was not checked.",
		Example: "  whet review --agent reed --dry-run\n  whet review --out reports/",
	})
	cmd.Flags().BoolVar(&o.All, "all", false, "include the turns that were reviewed before")
	cmd.Flags().IntVar(&o.MaxCalls, "max-calls", 0, "stop after this many batches for each agent, and leave the rest for next time")
	cmd.AddCommand(
		reporting(review.KindWarnings, &cobra.Command{Use: "warnings", Short: "Audit the failures that wasted tool calls without failing the turn", Example: "  whet review warnings"}),
		reporting(review.KindFollowUps, &cobra.Command{Use: "follow-ups", Short: "Turn people's later corrections into changes", Example: "  whet review follow-ups --agent reed"}),
		s.modelCommand(flags.add(&cobra.Command{Use: "challenge TURN", Short: "Have a fresh model call argue against an answer", Example: "  whet review challenge 06f3k2", Args: cobra.ExactArgs(1)}),
			func(ctx context.Context, a *app.App, run app.ModelRun, args []string) (func() error, error) {
				r, err := a.ChallengeReport(ctx, run, args[0])
				return func() error {
					if err != nil {
						return nil
					}
					return s.printReports([]review.Report{r}, flags, true)
				}, err
			}),
		criticCommand(s),
		&cobra.Command{Use: "taxonomy", Short: "Print the built-in taxonomy, to start your own from", Example: "  whet review taxonomy > .whet/taxonomy.yaml", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error {
				if s.json {
					return s.out.json(map[string]string{"yaml": review.BuiltinTaxonomy})
				}
				s.out.raw(review.BuiltinTaxonomy)
				return nil
			}})
	return cmd
}

func (s *session) printReports(reports []review.Report, flags reportFlags, succeeded bool) (err error) {
	for i, r := range reports {
		if flags.out != "" {
			path := filepath.Join(flags.out, r.Kind+"-"+r.ID)
			err = errors.Join(err, workspace.WriteFile(path+".md", []byte(r.Markdown())), workspace.WriteFile(path+".json", []byte(consult.JSON(r)+"\n")))
		}
		if !s.json && i > 0 {
			s.out.line("")
		}
		if !s.json {
			s.out.raw(r.Markdown())
		}
	}
	if s.json {
		err = errors.Join(err, s.out.json(reports))
	} else if len(reports) == 0 && succeeded {
		s.notes.line("There is nothing new to report. Earlier reports are in the view `reviews`.")
	}
	if flags.check && slices.ContainsFunc(reports, func(r review.Report) bool { return r.Critical+r.Warnings > 0 }) {
		return cmp.Or[error](err, &exitError{code: exitFound})
	}
	return err
}

func criticCommand(s *session) *cobra.Command {
	var limit int
	cmd := &cobra.Command{Use: "critic", Short: "Have the critic read unread conversations now, and propose rules", Example: "  whet review critic --agent reed --limit 5"}
	cmd.Flags().IntVar(&limit, "limit", 10, "how many conversations of each agent, those with the most signals first")
	return s.modelCommand(cmd, func(ctx context.Context, a *app.App, run app.ModelRun, _ []string) (func() error, error) {
		results, err := a.Criticise(ctx, run, limit)
		return func() error {
			if s.json {
				return s.out.json(results)
			}
			var rows [][]string
			for _, r := range results {
				rows = append(rows, []string{r.Agent, r.ConversationID, r.Outcome, r.ChangeID})
			}
			if len(rows) > 0 {
				s.out.table([]string{"AGENT", "CONVERSATION", "OUTCOME", "CHANGE"}, rows)
			} else if err == nil {
				s.notes.line("The critic has read every conversation.")
			}
			return nil
		}, err
	})
}
