package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"whet/internal/agent"
	"whet/internal/capture/hook"
	"whet/internal/capture/logs"
	"whet/internal/capture/process"
	"whet/internal/change"
	"whet/internal/improve/gate"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Hook answers one of Claude Code's events. name may be "", for the agent of the project in folder.
func (a *App) Hook(ctx context.Context, in hook.Input, name, folder string) (out hook.Output, err error) {
	if name == "" {
		if name, err = logs.ProjectAgent(ctx, a.Store, a.Config(), in.Transcript, folder); err != nil {
			return out, err
		}
	}
	rest := fmt.Sprintf("This was cut short. `whet context --dir %s --agent %s --conversation %s` prints all of it.",
		trace.ShellWord(string(a.Dir)), trace.ShellWord(name), trace.ShellWord(in.Session))
	switch in.Event {
	case hook.SessionStart:
		given, err := a.Context(ctx, name, in.Session, trace.Recipient{})
		if given.Text != "" {
			given.Text = "The owner of this project keeps these notes from earlier sessions.\n\n" + given.Text
		}
		return in.Tell(given.Text, rest), err
	case hook.UserPromptSubmit, hook.PostToolUseFailure:
		texts, err := a.Triggered(ctx, name, in.Session, in.Occasion())
		return in.Tell(strings.Join(texts, "\n\n"), rest), err
	case hook.PreToolUse:
		return a.checkGates(ctx, in, name, folder)
	case hook.Stop, hook.SessionEnd:
		return out, a.finishLater(name, in.Transcript)
	}
	return out, nil
}

func (a *App) checkGates(ctx context.Context, in hook.Input, name, folder string) (hook.Output, error) {
	if in.OnlyReads() {
		return hook.Output{}, nil
	}
	results, err := a.Gates(ctx, name, folder)
	var notes []string
	failed := false
	for _, r := range results {
		if r.Status != gate.Passed {
			notes, failed = append(notes, fmt.Sprintf("The project's gate %s (%s) %s: %s", r.Name, r.ChangeID, r.Status, r.Output)), failed || r.Status == gate.Failed
		}
	}
	if failed { // even if it could not be recorded
		notes = append(notes, "If the repair needs this tool, ask the user to make it, or to revert the gate in Whet.")
		return in.Refuse(strings.Join(notes, "\n\n")), nil
	}
	return in.Tell(strings.Join(notes, "\n\n"), ""), err
}

// AgentHere returns the agent of the project around folder, else the workspace's only one, else a new one for that project.
func (a *App) AgentHere(ctx context.Context, folder string) (string, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	if name, err := logs.KnownProject(ctx, a.Store, folder); name != "" || err != nil {
		return name, err
	}
	if agents, err := store.Agents(ctx, a.Store); err != nil || len(agents) > 0 {
		return a.SoleAgent(ctx, "")
	}
	return logs.ProjectAgent(ctx, a.Store, a.Config(), "", folder)
}

// finishLater starts `whet hook finish` and does not wait, since the user would wait too.
func (a *App) finishLater(name, transcript string) error {
	if _, err := os.Stat(transcript); err != nil { // a session without a prompt leaves none
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(a.Dir.Path("run"), 0o700); err != nil {
		return err
	}
	log, err := os.Create(a.Dir.Path("run", "hook.log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(self, "hook", "finish", "--dir", string(a.Dir), "--agent", name, "--", transcript)
	cmd.Stderr = log
	process.Detach(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}

// FinishSession imports a transcript with those of its subagents, and runs a cycle.
func (a *App) FinishSession(ctx context.Context, name, transcript string) error {
	paths := []string{transcript}
	subagents := strings.TrimSuffix(transcript, ".jsonl") + "/subagents"
	if _, err := os.Stat(subagents); err == nil {
		paths = append(paths, subagents)
	}
	_, importErr := a.Import(ctx, paths, logs.Options{Agent: name}, "")
	_, err := a.Cycle(ctx, nil)
	return errors.Join(importErr, err)
}

// SettingsEdit is what installing or removing the hook does to a settings file.
type SettingsEdit struct {
	File    string `json:"file"`
	Diff    string `json:"diff"`
	Written bool   `json:"written"`
}

// HookReach says what the hook will give the sessions of the project in folder. name may be "", for that project's agent.
func (a *App) HookReach(ctx context.Context, name, folder string) (string, error) {
	agents, err := store.Agents(ctx, a.Store)
	if name == "" && err == nil {
		name, err = logs.KnownProject(ctx, a.Store, folder)
	}
	if err != nil {
		return "", err
	}
	switch namesake := trace.AgentName(filepath.Base(folder)); {
	case len(agents) == 0:
		return "That workspace is empty. If you approved changes in another, install again with --dir and its path.", nil
	case name != "":
		v, err := change.Current(ctx, a.Store, trace.AgentName(name))
		return fmt.Sprintf("This project is its agent %s, which has %s.", name, trace.Count(len(v.Entries), "applied change")), err
	case slices.Contains(agents, namesake):
		return fmt.Sprintf("This project will be a new agent there, since %s's logs are from another path. If it is the same project, install again with --agent %s.",
			namesake, trace.ShellWord(namesake)), nil
	}
	return "This project will be a new agent there, with no changes yet.", nil
}

// HookCommand is the command that runs the hook on a workspace. name may be "".
func HookCommand(dir workspace.Dir, name string) (string, error) {
	self, err := os.Executable()
	if strings.Contains(self, "go-build") {
		err = errors.New("`go run` deletes this program when it ends, so no hook can name it; use `go install ./cmd/whet` first")
	}
	command := trace.ShellWord(self) + " hook --dir " + trace.ShellWord(string(dir))
	if name != "" {
		command += " --agent " + trace.ShellWord(name)
	}
	return command, err
}

// EditSettings makes command Whet's hook in a settings file, or with "" removes Whet's hooks.
func EditSettings(file, command string, dryRun bool) (SettingsEdit, error) {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return SettingsEdit{}, err
	}
	text, err := hook.Uninstall(string(data))
	if command != "" {
		text, err = hook.Install(string(data), command)
	}
	if err != nil {
		return SettingsEdit{}, fmt.Errorf("%s was left as it is: %w", file, err)
	}
	edit := SettingsEdit{File: file, Diff: udiff.Unified(file, file, string(data), text)}
	if edit.Written = edit.Diff != "" && !dryRun; edit.Written {
		err = agent.Rewrite(file, text)
	}
	return edit, err
}
