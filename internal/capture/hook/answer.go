package hook

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"whet/internal/agent"
	"whet/internal/capture/logs"
	"whet/internal/capture/process"
	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Responder answers the events of one workspace's sessions.
type Responder struct {
	Dir     workspace.Dir
	Store   *store.Store
	Config  *config.Config
	Briefer agent.Briefer
	// Gates runs an agent's gates in a folder, and says what those that did not pass have found.
	Gates func(ctx context.Context, agent, folder string) (notes []string, failed bool, err error)
}

// Answer answers one of Claude Code's events. name may be "", for the agent of the project in folder.
func (r Responder) Answer(ctx context.Context, in Input, name, folder string) (out Output, err error) {
	if name == "" {
		if name, err = logs.ProjectAgent(ctx, r.Store, r.Config, in.Transcript, folder); err != nil {
			return out, err
		}
	}
	rest := fmt.Sprintf("This was cut short. `whet context --dir %s --agent %s --conversation %s` prints all of it.",
		trace.ShellWord(string(r.Dir)), trace.ShellWord(name), trace.ShellWord(in.Session))
	switch in.Event {
	case SessionStart:
		given, err := r.Briefer.Context(ctx, name, in.Session, trace.Recipient{})
		if given.Text != "" {
			given.Text = "The owner of this project keeps these notes from earlier sessions.\n\n" + given.Text
		}
		return in.Tell(given.Text, rest), err
	case UserPromptSubmit, PostToolUseFailure:
		texts, err := r.Briefer.Triggered(ctx, name, in.Session, in.Occasion())
		return in.Tell(strings.Join(texts, "\n\n"), rest), err
	case PreToolUse:
		if refusal, err := r.judge(ctx, in, name); err != nil {
			return out, err
		} else if refusal != "" {
			return in.Deny(refusal), nil
		}
		return r.checkGates(ctx, in, name, folder)
	case Stop, SessionEnd:
		return out, r.finishLater(name, in.Transcript)
	}
	return out, nil
}

func (r Responder) checkGates(ctx context.Context, in Input, name, folder string) (Output, error) {
	if in.OnlyReads() {
		return Output{}, nil
	}
	notes, failed, err := r.Gates(ctx, name, folder)
	if failed { // even if it could not be recorded
		notes = append(notes, "If the gate is wrong, ask the user to revert it in Whet.")
		return in.Refuse(strings.Join(notes, "\n\n")), nil
	}
	return in.Tell(strings.Join(notes, "\n\n"), ""), err
}

// finishLater starts `whet hook finish` and does not wait, since the user would wait too.
func (r Responder) finishLater(name, transcript string) error {
	if _, err := os.Stat(transcript); err != nil { // a session without a prompt leaves none
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.Dir.Path("run"), 0o700); err != nil {
		return err
	}
	log, err := os.Create(r.Dir.Path("run", "hook.log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(self, "hook", "finish", "--dir", string(r.Dir), "--agent", name, "--", transcript)
	cmd.Stderr = log
	process.Detach(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}
