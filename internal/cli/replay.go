package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/config"
	"whet/internal/prove/replay"
	"whet/internal/query"
	"whet/internal/trace"
)

func init() { register(groupProve, replayCommand) }

func replayCommand(s *session) *cobra.Command {
	var (
		o                                        replay.Selection
		target                                   config.Replay
		save, unsave, backlog, playbook, approve bool
		junit                                    string
	)
	cmd := &cobra.Command{
		Use:   "replay [TURN...]",
		Short: "Run recorded turns again, against the current version or a proposed change",
		Long: "Run recorded turns again, with their original context, against the model in whet.yaml or your own agent.\n" +
			"With a model, tool results come from the record, and no tool is ever run.",
		Example: `  whet replay --change c_7h3q
  whet replay --pattern p_4k2m --command "python agent.py"
  whet replay --sample 20 --save && whet replay --suite --junit replay.xml
  whet replay --playbook`,
		RunE: s.reading(func(ctx context.Context, a *app.App, args []string) (err error) {
			o.Turns = args
			r := a.Replayer(s.notes.progress)
			r.Target = target
			switch {
			case o.Times < 1 || o.Sample < 0:
				return usagef("--times must be 1 or more, and --sample not negative")
			case approve && !playbook:
				return usagef("--approve goes with --playbook")
			case backlog:
				return s.openBacklog(ctx, a, o.Agent)
			case !playbook && len(args) == 0 && o.PatternID == "" && o.ChangeID == "" && o.Sample == 0 && !o.Suite:
				return usagef("say what to replay: turns, --pattern, --change, --sample or --suite")
			}
			if playbook || o.Sample > 0 && o.ChangeID == "" {
				if o.Agent, err = a.Read().SoleAgent(ctx, o.Agent); err != nil {
					return err
				}
			}
			switch {
			case playbook:
				o.Sample = cmp.Or(o.Sample, playbookSample)
				return s.playbook(ctx, a, r, o, approve)
			case save || unsave:
				return s.saveSuite(ctx, r, o, save)
			}
			return s.replay(ctx, a, r, o, junit)
		}),
	}
	f := cmd.Flags()
	f.StringVar(&o.PatternID, "pattern", "", "replay turns that show this pattern")
	f.IntVar(&o.Sample, "sample", 0, "replay this many recent turns, diverse over users, routes and topics")
	f.StringVar(&o.ChangeID, "change", "", "add this proposed change; alone, it picks turns that it should fix and healthy ones")
	f.StringVar(&o.Agent, "agent", "", "the agent (default: the only one)")
	f.IntVar(&o.Times, "times", replay.DefaultTimes, "how often to run each turn")
	f.StringVar(&target.Command, "command", "", "call your own agent with this shell command, in place of a model")
	f.StringVar((*string)(&target.URL), "url", "", "call your own agent at this URL, in place of a model")
	f.BoolVar(&save, "save", false, "add the turns to the regression suite, and run nothing")
	f.BoolVar(&unsave, "unsave", false, "take the turns out of the suite")
	f.BoolVar(&o.Suite, "suite", false, "replay the suite, and exit 3 on a regression")
	f.StringVar(&junit, "junit", "", "write JUnit XML to this file (default with --suite: replay-junit.xml in the workspace's run folder)")
	f.BoolVar(&backlog, "backlog", false, "show what earlier replays found, by where the fix belongs")
	f.BoolVar(&playbook, "playbook", false, "sample, replay, propose and replay again, stopping for your approval")
	f.BoolVar(&approve, "approve", false, "with --playbook: approve the backlog that it showed")
	cmd.MarkFlagsMutuallyExclusive("command", "url")
	cmd.MarkFlagsMutuallyExclusive("save", "unsave", "suite", "backlog", "playbook")
	return cmd
}

func (s *session) replay(ctx context.Context, a *app.App, r replay.Replayer, o replay.Selection, junit string) error {
	results, err := r.Replay(ctx, o)
	s.notes.endProgress()
	if len(results) == 0 {
		return err
	}
	if o.Suite || junit != "" {
		path, writeErr := r.Report(results, junit)
		if writeErr == nil {
			s.notes.line("JUnit XML: %s", path)
		}
		err = errors.Join(err, writeErr)
	}
	if s.json {
		rows, listErr := a.Read().List(ctx, "replays",
			query.Selection{Where: map[string]string{"run_id": results[0].RunID}})
		err = errors.Join(err, listErr, s.out.json(rows))
	} else {
		s.printReplays(results)
	}
	has := func(v replay.Verdict) bool {
		return slices.ContainsFunc(results, func(r replay.Result) bool { return r.Verdict == v })
	}
	switch {
	case err != nil:
		return err
	case o.Suite && has(replay.Regression):
		return &exitError{exitFound, errors.New("the suite found a regression")}
	case has(replay.Error):
		return errors.New("some turns could not be replayed, and that is not a pass")
	}
	return nil
}

func (s *session) printReplays(results []replay.Result) {
	var rows [][]string
	for _, r := range results {
		was, verdict := "healthy", string(r.Verdict)
		if r.KnownBad {
			was = "failing"
		}
		if r.Partial {
			verdict += " (partial)"
		}
		if r.Divergences > 0 {
			r.Note = trace.Count(r.Divergences, "divergence") + ": " + r.Note
		}
		rows = append(rows, []string{r.TurnID, was, verdict, r.Note})
	}
	s.out.table([]string{"TURN", "WAS", "VERDICT", "NOTE"}, rows)
	s.printBacklog(replay.Backlog(results))
}

func (s *session) printBacklog(items []replay.Item) {
	if len(items) > 0 {
		s.out.heading("Backlog, by where the fix belongs")
	}
	for _, item := range items {
		s.out.line("  %s", strings.TrimSpace(string(item.Place)+": "+trace.Count(len(item.Turns), "turn")+" of "+item.Agent+"  "+item.PatternID))
		s.out.paragraph("    ", item.Note)
	}
}

func (s *session) openBacklog(ctx context.Context, a *app.App, agent string) error {
	items, err := replay.OpenBacklog(ctx, a.Store, agent)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.out.json(items)
	case len(items) == 0:
		s.notes.line("No replay has left anything to fix.")
	}
	s.printBacklog(items)
	return nil
}

func (s *session) saveSuite(ctx context.Context, r replay.Replayer, o replay.Selection, keep bool) error {
	turns, err := r.SaveSuite(ctx, o, keep)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.out.json(turns)
	case keep:
		s.out.line("The suite has %s more. Run it with `%s`.", trace.Count(len(turns), "turn"), s.command("replay --suite"))
	default:
		s.out.line("Took %s out of the suite.", trace.Count(len(turns), "turn"))
	}
	return nil
}
