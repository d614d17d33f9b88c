package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/improve/knowledge"
	"whet/internal/trace"
)

func init() { register(groupImprove, knowledgeCommand) }

func knowledgeCommand(s *session) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:     "knowledge",
		Short:   "Show which stems match users' questions, and what wants research",
		Example: "  whet knowledge --agent reed",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			surveys, err := a.Ask(app.ModelRun{Agent: agent}).Knowledge(ctx)
			if err != nil {
				return err
			}
			return printEach(s, surveys, s.printSurvey)
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "only this agent, or this team")
	cmd.AddCommand(addKnowledgeCommand(s), patchCommand(s), describeCommand(s), graduateCommand(s))
	return cmd
}

func addKnowledgeCommand(s *session) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:     "add PATH",
		Short:   "Make a stem of each Markdown or text file in a tree",
		Example: "  whet knowledge add docs/ --agent reed",
		Args:    cobra.ExactArgs(1),
		PreRunE: func(_ *cobra.Command, paths []string) error { return someExist(paths) },
		RunE: s.writing(func(ctx context.Context, a *app.App, args []string) (err error) {
			if agent, err = s.agent(ctx, a, agent); err != nil {
				return err
			}
			in, err := knowledge.Add(ctx, a.Models(nil), a.Clerk().Decider, trace.AgentName(agent), args[0])
			err = errors.Join(err, a.SyncFiles(ctx))
			for _, warning := range in.Warnings {
				s.notes.line("warning: %s", warning)
			}
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(in)
			}
			s.out.line("Applied %s to %s; %d unchanged. Each is given when a question matches its description.",
				trace.Count(len(in.Added), "stem"), in.Agent, in.Unchanged)
			return nil
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "the agent (default: the only one)")
	return cmd
}

func patchCommand(s *session) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:     "patch",
		Short:   "Print the approved edits as a patch for the tree",
		Example: "  whet knowledge patch --agent reed | patch -d docs -p1",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) (err error) {
			if agent, err = a.Read().SoleAgent(ctx, agent); err != nil {
				return err
			}
			if _, err := a.Read().Chosen(ctx, agent); err != nil {
				return err
			}
			patch, err := knowledge.Patch(ctx, a.Store, trace.AgentName(agent))
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(struct {
					Agent string `json:"agent"`
					Patch string `json:"patch"`
				}{agent, patch})
			case s.out.terminal:
				s.out.diff(patch)
			default:
				s.out.raw(patch)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "the agent (default: the only one)")
	return cmd
}

func describeCommand(s *session) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:     "describe",
		Short:   "Propose better descriptions for the stems that never match",
		Example: "  whet knowledge describe",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			ids, err := a.Ask(app.ModelRun{Agent: agent}).DescribeStems(ctx)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(ids)
			case len(ids) == 0:
				s.notes.line("There is no new description to propose.")
			}
			s.printProposed(ctx, a, ids)
			return nil
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "only this agent, or this team")
	return cmd
}

func graduateCommand(s *session) *cobra.Command {
	return s.modelCommand(&cobra.Command{
		Use:     "graduate",
		Short:   "Propose stems for the facts that were recorded at run time",
		Example: "  whet knowledge graduate --agent reed",
	}, func(ctx context.Context, a *app.App, run app.ModelRun, _ []string) (func() error, error) {
		results, err := a.Ask(run).Graduate(ctx)
		return show(s, results, func(g knowledge.Graduation) {
			s.out.line("%s: read %s, of which %d were known already.", g.Agent, trace.Count(g.Curations, "new curation"), g.Duplicates)
			s.printProposed(ctx, a, g.Proposed)
		}), err
	})
}

func (s *session) printSurvey(survey knowledge.Survey) {
	s.out.styled(bold, "%s: %s, tried on %s", survey.Agent, trace.Count(len(survey.Stems), "stem"), trace.Count(survey.Queries, "question"))
	var rows [][]string
	for _, stem := range survey.Stems {
		matches := trace.Number(stem.Matches)
		if stem.Matches == 0 {
			matches = "never"
		}
		rows = append(rows, []string{stem.Name, matches, string(stem.Audience), stem.Description})
	}
	if len(rows) > 0 {
		s.out.table([]string{"STEM", "MATCHES", "FOR", "DESCRIPTION"}, rows)
	}
	for _, stem := range survey.Stems {
		if stem.Better != "" {
			s.out.line("%s would match %d as %q. `%s` proposes that.", stem.Name, stem.Gains, stem.Better, s.command("knowledge describe"))
		}
	}
	for _, task := range survey.Tasks {
		s.out.heading("Research and write a stem on: " + task.Topic + " (" + trace.Count(len(task.Turns), "fumbled question") + ")")
		s.out.paragraph("  ", strings.Join(task.Questions, "\n"))
	}
}
