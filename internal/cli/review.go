package cli

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/diagnose/review"
	"whet/internal/model/consult"
	"whet/internal/workspace"
)

func init() { register(groupDiagnose, reviewCommand) }

// reportFlags says what is done with reports besides printing them.
type reportFlags struct {
	out   string
	check bool
}

func (f *reportFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.out, "out", "", "also write each report to this folder, as Markdown and as JSON")
	cmd.Flags().BoolVar(&f.check, "check", false, "exit 3 if anything critical or any warning is found")
}

func (f *reportFlags) write(reports []review.Report) (err error) {
	if f.out == "" {
		return nil
	}
	for _, r := range reports {
		path := filepath.Join(f.out, r.Kind+"-"+r.ID)
		err = errors.Join(err,
			workspace.WriteFile(path+".md", []byte(r.Markdown())),
			workspace.WriteFile(path+".json", []byte(consult.JSON(r)+"\n")))
	}
	return err
}

func reviewCommand(s *session) *cobra.Command {
	var options review.Options
	cmd := reportCommand(s, review.KindReview, &options, &cobra.Command{
		Use:   "review",
		Short: "Check every new turn against the agent's identity, and write a report",
		Long: "Check every new turn against the agent's identity and the taxonomy, and write a report. " +
			"Without a model it reports what the detectors found, and says what was not checked.",
		Example: "  whet review --agent reed --dry-run\n  whet review --out reports/",
	})
	cmd.Flags().BoolVar(&options.All, "all", false, "include the turns that were reviewed before")
	cmd.Flags().IntVar(&options.MaxCalls, "max-calls", 0, "stop after this many batches for each agent, and leave the rest for next time")
	cmd.AddCommand(challengeCommand(s), criticCommand(s), taxonomyCommand(s),
		reportCommand(s, review.KindWarnings, &options, &cobra.Command{
			Use:     "warnings",
			Short:   "Audit the failures that wasted tool calls without failing the turn",
			Example: "  whet review warnings",
		}),
		reportCommand(s, review.KindFollowUps, &options, &cobra.Command{
			Use:     "follow-ups",
			Short:   "Turn people's later corrections into changes",
			Example: "  whet review follow-ups --agent reed",
		}))
	return cmd
}

// reportCommand makes cmd write a report of one kind for each agent.
func reportCommand(s *session, kind string, options *review.Options, cmd *cobra.Command) *cobra.Command {
	var flags reportFlags
	flags.addTo(cmd)
	return s.modelCommand(cmd, func(ctx context.Context, a *app.App, run app.ModelRun, _ []string) (func() error, error) {
		reports, err := a.Ask(run).Review(ctx, kind, *options)
		return func() error {
			if len(reports) == 0 && err == nil && !s.json {
				s.notes.line("There is nothing new to report. Earlier reports are in the view `reviews`.")
			}
			return s.printReports(reports, flags)
		}, err
	})
}

func challengeCommand(s *session) *cobra.Command {
	var flags reportFlags
	cmd := &cobra.Command{
		Use:     "challenge TURN",
		Short:   "Have a fresh model call argue against an answer",
		Example: "  whet review challenge 06f3k2",
		Args:    cobra.ExactArgs(1),
	}
	flags.addTo(cmd)
	return s.modelCommand(cmd, func(ctx context.Context, a *app.App, run app.ModelRun, args []string) (func() error, error) {
		report, err := a.Ask(run).Challenge(ctx, args[0])
		return func() error {
			if err != nil {
				return nil
			}
			return s.printReports([]review.Report{report}, flags)
		}, err
	})
}

func taxonomyCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:     "taxonomy",
		Short:   "Print the built-in taxonomy, to start your own from",
		Example: "  whet review taxonomy > .whet/taxonomy.yaml",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if s.json {
				return s.out.json(struct {
					YAML string `json:"yaml"`
				}{review.BuiltinTaxonomy})
			}
			s.out.raw(review.BuiltinTaxonomy)
			return nil
		},
	}
}

func (s *session) printReports(reports []review.Report, flags reportFlags) error {
	gap := ""
	err := errors.Join(flags.write(reports), printEach(s, reports, func(r review.Report) {
		s.out.raw(gap + r.Markdown())
		gap = "\n"
	}))
	if err == nil && flags.check && slices.ContainsFunc(reports, func(r review.Report) bool { return r.Critical+r.Warnings > 0 }) {
		return &exitError{code: exitFound}
	}
	return err
}

func criticCommand(s *session) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:     "critic",
		Short:   "Have the critic read unread conversations now, and propose rules",
		Example: "  whet review critic --agent reed --limit 5",
	}
	cmd.Flags().IntVar(&limit, "limit", 10, "how many conversations of each agent, those with the most signals first")
	return s.modelCommand(cmd, func(ctx context.Context, a *app.App, run app.ModelRun, _ []string) (func() error, error) {
		results, err := a.Ask(run).Criticise(ctx, limit)
		return func() error {
			if s.json {
				return s.out.json(results)
			}
			var rows [][]string
			for _, r := range results {
				rows = append(rows, []string{r.Agent, r.ConversationID, r.Ending, r.ChangeID})
				if len(r.Cuts) > 0 {
					s.notes.line("In conversation %s, %s.", r.ConversationID, strings.Join(r.Cuts, "; "))
				}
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
