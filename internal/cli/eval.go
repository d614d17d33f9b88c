package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet/internal/api"
	"whet/internal/app"
	"whet/internal/prove/eval"
	"whet/internal/prove/trial"
	"whet/internal/server"
	"whet/internal/shell"
	"whet/internal/trace"
)

func init() { register(groupProve, evalCommand) }

// taskFlags are those of the commands that run the operator's tasks.
type taskFlags struct {
	agent     string
	bench     eval.Bench
	upstreams []string
}

const taskHelp = `FILE has a task on each line. COMMAND gets that line on stdin, and the environment of
"whet run", so its model calls pass a proxy that gives it its arm.
An agent that builds its own prompt reads its arm's text from WHET_CONTEXT.
COMMAND's last line of output is a JSON object with "outcome", from 0 to 1. An agent's "eval" setting in whet.yaml
stands in for FILE and COMMAND.`

func (f *taskFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&f.agent, "agent", "", "the agent")
	cmd.Flags().StringVar(&f.bench.File, "tasks", "", "the file of tasks")
	cmd.Flags().IntVar(&f.bench.Jobs, "jobs", 0, fmt.Sprintf("how many runs go at once (default %d)", eval.DefaultJobs))
	cmd.Flags().DurationVar(&f.bench.Job.Timeout, "timeout", 0,
		"the time limit of one run (default "+strings.TrimSuffix(eval.DefaultTimeout.String(), "0s")+")")
	cmd.Flags().StringArrayVar(&f.upstreams, "upstream", nil, "add or replace an upstream, as NAME=URL (repeatable)")
}

// open completes the flags from an agent's setting, and reads the tasks.
func (f *taskFlags) open(s *session, a *app.App, agent string, command []string) (eval.Bench, trace.Runner, error) {
	upstreams, err := parseUpstreams(f.upstreams)
	if err != nil {
		return f.bench, nil, err
	}
	f.bench.Job.Args = command
	b, err := f.bench.Open(a.Dir, a.Config().Agent(agent).Eval, a.Redactor().Name)
	return b, s.harness(a, upstreams)(b.Job), err
}

// harness returns what runs a job on tasks, behind the API and the proxy.
func (s *session) harness(a *app.App, upstreams map[string]string) func(shell.Job) trace.Runner {
	return server.Harness{App: a, Upstreams: upstreams, Log: s.warnings(),
		Handler: func(srv *server.Server) http.Handler { return api.New(srv) }}.Runner
}

func evalCommand(s *session) *cobra.Command {
	var (
		flags           taskFlags
		changeID, junit string
		from, to        int64
		stopEarly       bool
	)
	cmd := &cobra.Command{
		Use:   "eval --change ID --tasks FILE -- COMMAND...",
		Short: "Test a change on your own tasks, with and without it, before it goes live",
		Long: "Run each task with and without a change, in random order, and compare the outcomes. Nothing is applied.\n" +
			"After an interrupt, the same command goes on where it stopped. It exits 3 if the change does harm.\n\n" + taskHelp,
		Example: "  whet eval --agent reed --change c_7h3q --tasks tasks.jsonl --times 2 -- python run_task.py",
	}
	cmd.RunE = s.reading(func(ctx context.Context, a *app.App, command []string) (err error) {
		var plan eval.Plan
		if changeID != "" {
			plan, err = eval.OfChange(ctx, a.Store, flags.agent, changeID)
		} else if flags.agent, err = s.agent(ctx, a, flags.agent); err == nil {
			plan, err = eval.OfVersions(ctx, a.Store, flags.agent, from, to)
		}
		if err != nil {
			return err
		}
		bench, runner, err := flags.open(s, a, plan.Treated.Agent, command)
		if err != nil {
			return err
		}
		plan = bench.On(plan)
		plan.StopEarly = stopEarly
		e, err := s.evaluate(ctx, a, plan, runner, bench.Jobs)
		if e.ID == "" {
			return err
		}
		if junit != "" {
			err = errors.Join(err, e.JUnit().WriteFile(junit))
		}
		if err = errors.Join(err, s.printEval(context.WithoutCancel(ctx), a, e)); err == nil && e.Verdict == trial.Harmful {
			return &exitError{code: exitFound}
		}
		return err
	})
	flags.addTo(cmd)
	cmd.Flags().StringVar(&changeID, "change", "", "the change to test, proposed or applied")
	cmd.Flags().Int64Var(&from, "from", 0, "in place of a change: the version to compare with")
	cmd.Flags().Int64Var(&to, "to", 0, "in place of a change: the version to test")
	cmd.Flags().IntVar(&flags.bench.Times, "times", 0, "how often each task runs in each arm (default 1)")
	cmd.Flags().BoolVar(&stopEarly, "stop-early", false, "stop as soon as there is a verdict")
	cmd.Flags().StringVar(&junit, "junit", "", "also write the result to this file, as JUnit XML")
	cmd.MarkFlagsRequiredTogether("from", "to")
	cmd.MarkFlagsOneRequired("change", "to")
	cmd.MarkFlagsMutuallyExclusive("change", "to")
	return cmd
}

// evaluate runs a plan, having said what it is likely to cost.
func (s *session) evaluate(ctx context.Context, a *app.App, plan eval.Plan, runner trace.Runner, jobs int) (
	eval.Eval, error) {
	estimate, err := eval.Forecast(ctx, a.Store, plan.Treated.Agent, plan.Runs())
	if err != nil {
		return eval.Eval{}, err
	}
	s.notes.line("Testing %s in %s, for %s.", plan.Subject, trace.Count(plan.Runs(), "run"), estimate)
	defer s.notes.endProgress()
	e, err := eval.Evaluator{Dir: a.Dir, Store: a.Store, Runner: runner, Jobs: jobs,
		Progress: func(p eval.Progress) { s.notes.progress(p.String()) }}.Run(ctx, plan)
	if ctx.Err() != nil && e.ID != "" {
		s.notes.line("To go on from here, run the same command again.")
	}
	return e, err
}

func (s *session) printEval(ctx context.Context, a *app.App, e eval.Eval) error {
	if s.json {
		row, err := e.Row(ctx, a.Store)
		return cmp.Or(err, s.out.json(row))
	}
	s.out.styled(bold, "%s  %s, for %s", e.ID, e.Subject, e.Agent)
	s.out.paragraph("", e.Summary)
	if e.Tasks == 0 {
		return nil
	}
	row := func(name string, arm eval.Arm) []string {
		tokens := "unknown"
		if arm.Tokens != nil {
			tokens = trace.Number(*arm.Tokens)
		}
		return []string{name, fmt.Sprintf("%.2f", *arm.Outcome), trace.Number(arm.Errors), tokens,
			time.Duration(*arm.Seconds * float64(time.Second)).Round(time.Millisecond).String()}
	}
	s.out.line("")
	s.out.table([]string{"arm", "outcome", "errors", "tokens a run", "time a run"},
		[][]string{row("with", e.Treated), row("without", e.HeldBack)})
	s.printTurnabouts("Fixed", e.Fixed, a.Dir.ServerURL())
	s.printTurnabouts("Broken", e.Broken, a.Dir.ServerURL())
	if reason := e.FirstError(); reason != "" {
		s.out.heading("An error")
		s.out.paragraph("  ", reason)
	}
	return nil
}

// printTurnabouts links to both conversations of each task, or names them where no server runs.
func (s *session) printTurnabouts(what string, tasks []eval.Turnabout, server string) {
	const shown = 10
	if len(tasks) == 0 {
		return
	}
	s.out.heading(what + ": " + trace.Count(len(tasks), "task"))
	if server != "" {
		server += "/conversations/"
	}
	for _, t := range tasks[:min(len(tasks), shown)] {
		s.out.line("  %s\n    with     %s%s\n    without  %s%s", trace.Clip(t.Task, 100), server, t.Treated, server,
			t.HeldBack)
	}
	if len(tasks) > shown {
		s.out.line("  and %d more, which the change's page and --json list", len(tasks)-shown)
	}
}
