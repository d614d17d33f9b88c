package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/capture/hook"
	"whet/internal/trace"
	"whet/internal/workspace"
)

func init() { register(groupCapture, hookCommand) }

// harmless makes any error exit 1: Claude Code takes exit 2 as an order to block the user's action.
func harmless(err error) error {
	if err == nil {
		return nil
	}
	return &exitError{exitFailure, errors.New(err.Error())}
}

func hookCommand(s *session) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Answer a Claude Code hook event; `hook install` sets that up",
		Long: `Answer the Claude Code hook event on stdin: give the context when a session starts, give changes when their
trigger occurs, run gates before tools, and import and run a cycle in the background when a turn or the session ends.`,
		Example: "  whet hook install",
		Args:    func(cmd *cobra.Command, args []string) error { return harmless(cobra.NoArgs(cmd, args)) },
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			defer func() {
				if cause := recover(); cause != nil { // a panic exits 2
					err = fmt.Errorf("the hook failed: %v", cause)
				}
				err = harmless(err)
			}()
			in, err := hook.Read(s.stdin)
			if err = errors.Join(err, in.Export()); err != nil {
				return err
			}
			project := cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), in.Folder)
			if s.dir == "" && os.Getenv("WHET_DIR") == "" {
				_ = os.Chdir(project) // to find the project's workspace; failing that, the nearest one will do
			}
			return s.writing(func(ctx context.Context, a *app.App, _ []string) error {
				out, err := a.Hook(ctx, in, agent, project)
				if out != (hook.Output{}) && err == nil {
					return s.out.json(out)
				}
				return err
			})(cmd, args)
		},
	}
	cmd.SetFlagErrorFunc(func(failed *cobra.Command, err error) error {
		if failed != cmd {
			return err
		}
		return harmless(err)
	})
	cmd.PersistentFlags().StringVar(&agent, "agent", "", "the agent (default: the project's)")
	cmd.AddCommand(hookSettingsCommand(s, "install", "Add the hook to Claude Code's settings", &agent),
		hookSettingsCommand(s, "uninstall", "Take the hook out of Claude Code's settings", nil),
		&cobra.Command{
			Use: "finish TRANSCRIPT", Short: "Import a session and run a cycle", Example: "  whet hook finish session.jsonl", Hidden: true,
			Args: cobra.ExactArgs(1),
			RunE: s.writing(func(ctx context.Context, a *app.App, args []string) error {
				return a.FinishSession(ctx, agent, args[0])
			}),
		})
	return cmd
}

// hookSettingsCommand installs the hook for an agent, or with nil removes it.
func hookSettingsCommand(s *session, verb, short string, agent *string) *cobra.Command {
	var (
		file         string
		user, dryRun bool
	)
	edit := func(command string) error {
		if user {
			home, err := os.UserHomeDir()
			if err != nil {
				return err
			}
			file = filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "settings.json")
		}
		done, err := app.EditSettings(file, command, dryRun)
		switch {
		case err != nil:
			return err
		case s.json:
			return s.out.json(done)
		case done.Diff == "":
			s.out.line("%s needs no change.", file)
			return nil
		}
		if s.out.diff(done.Diff); !done.Written {
			s.out.line("Nothing was written.")
		} else if command != "" {
			s.out.line("New sessions will use the hook. To undo this: whet hook uninstall --settings %s", trace.ShellWord(file))
		}
		return nil
	}
	cmd := &cobra.Command{Use: verb, Short: short, Example: "  whet hook " + verb + " --dry-run", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if agent == nil {
			return edit("")
		}
		open := s.writing
		if dryRun {
			open = s.reading
		}
		return open(func(ctx context.Context, a *app.App, _ []string) error {
			dir, findErr := workspace.Find(s.dir) // a's own is a scratch one in a dry run
			command, commandErr := app.HookCommand(dir, *agent)
			project, err := os.Getwd()
			if err := cmp.Or(findErr, commandErr, err); err != nil {
				return err
			}
			if err := edit(command); err != nil {
				return err
			}
			reach, err := a.HookReach(ctx, *agent, project)
			s.notes.line("The hook uses the workspace %s. %s", dir, reach)
			return err
		})(cmd, args)
	}
	cmd.Flags().StringVar(&file, "settings", filepath.Join(".claude", "settings.local.json"), "the settings file")
	cmd.Flags().BoolVar(&user, "user", false, "use your own settings, which hold for every project")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show what would change")
	cmd.MarkFlagsMutuallyExclusive("settings", "user")
	return cmd
}
