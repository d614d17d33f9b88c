package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"whet/internal/agent"
)

// text returns the text that a person gave: itself, stdin for "-", or for "" what they make of draft in their editor.
func (s *session) text(ctx context.Context, given, draft string) (string, error) {
	switch editor := strings.Fields(cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"))); {
	case given == "-":
		data, err := io.ReadAll(s.stdin)
		return strings.TrimPrefix(string(data), "\ufeff"), err
	case given != "":
		return given, nil
	case len(editor) == 0:
		return "", usagef("give the text as an argument, or set EDITOR")
	default:
		return s.edit(ctx, editor, draft)
	}
}

func (s *session) edit(ctx context.Context, editor []string, draft string) (string, error) {
	file, err := os.CreateTemp("", "whet-*.md")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(draft + "\n")
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, editor[0], append(editor[1:], file.Name())...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.stdin, s.notes.w, s.notes.w
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("the editor %s failed, so nothing was changed: %w", editor[0], err)
	}
	return agent.ReadText(file.Name())
}
