package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"whet/internal/capture/hook"
	"whet/internal/capture/logs"
	"whet/internal/capture/process"
	"whet/internal/improve/gate"
	"whet/internal/trace"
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
			notes = append(notes, fmt.Sprintf("The project's gate %s (%s) %s: %s", r.Name, r.ChangeID, r.Status, r.Output))
			failed = failed || r.Status == gate.Failed
		}
	}
	if failed { // even if it could not be recorded
		notes = append(notes, "If the gate is wrong, ask the user to revert it in Whet.")
		return in.Refuse(strings.Join(notes, "\n\n")), nil
	}
	return in.Tell(strings.Join(notes, "\n\n"), ""), err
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
