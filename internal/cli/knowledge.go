package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/improve/knowledge"
	"whet/internal/trace"
)

func init() { register(groupImprove, knowledgeCommand) }

func knowledgeCommand(s *session) *cobra.Command {
	var agent string
	withAgent := func(cmd *cobra.Command, usage string) *cobra.Command {
		cmd.Flags().StringVar(&agent, "agent", "", usage)
		return cmd
	}
	const (
		some = "only this agent, or this team"
		one  = "the agent (default: the only one there is)"
	)
	cmd := withAgent(&cobra.Command{
		Use: "knowledge", Short: "Show which stems match users' questions, and what wants research", Example: "  whet knowledge --agent reed", Args: cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			surveys, err := a.Knowledge(ctx, agent)
			if err != nil {
				return err
			}
			return show(s, surveys, s.printSurvey)()
		}),
	}, some)
	cmd.AddCommand(withAgent(&cobra.Command{
		Use: "add PATH", Short: "Make a stem of each Markdown or text file in a tree", Example: "  whet knowledge add docs/ --agent reed", Args: cobra.ExactArgs(1),
		RunE: s.writing(func(ctx context.Context, a *app.App, args []string) error {
			return s.addKnowledge(ctx, a, agent, args[0])
		}),
	}, one), withAgent(&cobra.Command{
		Use: "patch", Short: "Print the approved edits as a patch for the tree", Example: "  whet knowledge patch --agent reed | patch -d docs -p1", Args: cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error { return s.printPatch(ctx, a, agent) }),
	}, one), withAgent(&cobra.Command{
		Use: "describe", Short: "Propose better descriptions for the stems that never match", Example: "  whet knowledge describe", Args: cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			ids, err := a.DescribeStems(ctx, agent)
			if err != nil {
				return err
			} else if len(ids) == 0 {
				s.notes.line("There is no new description to propose.")
			}
			return show(s, ids, func(id string) { s.printProposed(ctx, a, []string{id}) })()
		}),
	}, some), s.modelCommand(&cobra.Command{
		Use: "graduate", Short: "Propose stems for the facts that were recorded at run time", Example: "  whet knowledge graduate --agent reed",
	}, func(ctx context.Context, a *app.App, run app.ModelRun, _ []string) (func() error, error) {
		results, err := a.Graduate(ctx, run)
		return show(s, results, func(g knowledge.Graduation) {
			s.out.line("%s: read %s, of which %d were known already.", g.Agent, trace.Count(g.Curations, "new curation"), g.Duplicates)
			s.printProposed(ctx, a, g.Proposed)
		}), err
	}))
	return cmd
}

// soleAgent returns the agent that was named, or else the only one there is.
func soleAgent(ctx context.Context, a *app.App, named string) (string, error) {
	agents, err := a.Env(nil).Agents(ctx)
	switch {
	case err != nil || named != "":
		return named, err
	case len(agents) != 1:
		return "", usagef("say which agent with --agent")
	}
	return agents[0], nil
}

func (s *session) addKnowledge(ctx context.Context, a *app.App, agent, path string) error {
	agent, err := soleAgent(ctx, a, agent)
	if err != nil {
		return err
	}
	in, err := a.AddKnowledge(ctx, agent, path)
	for _, warning := range in.Warnings {
		s.notes.line("warning: %s", warning)
	}
	if err != nil {
		return err
	} else if s.json {
		return s.out.json(in)
	}
	s.out.line("Applied %s to %s; %d unchanged. Each is given when a question matches its description.", trace.Count(len(in.Added), "stem"), in.Agent, in.Unchanged)
	return nil
}

func (s *session) printPatch(ctx context.Context, a *app.App, agent string) error {
	agent, err := soleAgent(ctx, a, agent)
	if err != nil {
		return err
	}
	patch, err := a.KnowledgePatch(ctx, agent)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.out.json(map[string]string{"agent": agent, "patch": patch})
	case s.out.terminal:
		s.out.diff(patch)
	default:
		s.out.raw(patch)
	}
	return nil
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
