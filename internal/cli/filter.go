package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"whet/internal/config"
	"whet/internal/filter"
	"whet/internal/trace"
	"whet/internal/workspace"
)

func init() { register(groupDiagnose, filterCommand) }

func filterCommand(s *session) *cobra.Command {
	var (
		choice filter.Choice
		jsonl  bool
	)
	cmd := &cobra.Command{
		Use:   "filter",
		Short: "Remove leaked reasoning from replies, from stdin to stdout",
		Long: `Remove leaked reasoning from replies, from stdin to stdout. Nothing is recorded.

One reply passes as a stream; if nothing of it is left, the exit code is 3.
With --json it is read whole, and printed with its hits.
With --jsonl, each line {"text":…} gives a line {"text":…,"hits":[…]}.`,
		Example: `  ollama run qwen3 "Name a colour" | whet filter
  whet filter --mode strict --jsonl < replies.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			f, err := s.filter(choice)
			if err != nil {
				return err
			}
			endOnInterrupt()
			switch {
			case jsonl:
				return s.filterLines(f)
			case !s.json:
				return s.filterStream(f)
			}
			text, err := io.ReadAll(decoded(s.stdin))
			if err != nil {
				return err
			}
			return s.out.json(f.Text(string(text)))
		},
	}
	cmd.Flags().StringVar((*string)(&choice.Mode), "mode", "", "watch, strip or strict (default: the agent's mode, or strip)")
	cmd.Flags().StringVar(&choice.Agent, "agent", "", "use this agent's settings from whet.yaml")
	cmd.Flags().StringVar(&choice.User, "user", "", "the name of the user who is answered, to catch lines made up for them")
	cmd.Flags().BoolVar(&jsonl, "jsonl", false, "read and write one JSON object a line")
	return cmd
}

func (s *session) filter(choice filter.Choice) (filter.Filter, error) {
	cfg := &config.Config{}
	if choice.Agent != "" {
		dir, err := workspace.Find(s.dir)
		if err == nil {
			cfg, err = config.Load(dir.Config())
		}
		if err != nil {
			return filter.Filter{}, err
		}
	}
	return filter.Choose(cfg, choice)
}

func (s *session) filterStream(f filter.Filter) error {
	var original strings.Builder
	stream := f.Stream()
	buf := make([]byte, 32<<10)
	write := s.out.raw
	if s.out.terminal {
		write = printableWriter(s.out)
	}
	for s.out.err == nil {
		n, err := s.stdin.Read(buf)
		write(stream.Next(string(buf[:n])))
		if f.FilterEmpty == config.EmptyOriginal {
			original.Write(buf[:n])
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	write(stream.End())
	if !f.Edits() {
		for _, hit := range stream.Hits() {
			s.notes.line("%s: %q", hit.Cause, hit.Sample)
		}
	}
	if !stream.Empty() {
		return nil
	}
	if f.Agent != "" {
		write(f.Rescue(original.String()))
	}
	return &exitError{exitFound, errors.New("the filter left nothing of the reply")}
}

// printableWriter keeps a character that is split between chunks whole.
func printableWriter(p *printer) func(string) {
	var held string
	return func(text string) {
		held += text
		whole := strings.TrimRight(held, string(utf8.RuneError))
		if text == "" || len(held)-len(whole) >= utf8.UTFMax {
			whole = held
		}
		p.raw(trace.Printable(whole))
		held = held[len(whole):]
	}
}

func (s *session) filterLines(f filter.Filter) error {
	in := bufio.NewReaderSize(decoded(s.stdin), 64<<10)
	for number, ended := 1, false; !ended; number++ {
		line, err := in.ReadString('\n')
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			return fmt.Errorf("read stdin: %w", err)
		}
		if strings.TrimSpace(line) == "" {
			continue
		}
		text := gjson.Get(line, "text")
		if !trace.ValidJSON(line) || !text.Exists() || text.Type != gjson.String && text.Type != gjson.Null {
			return fmt.Errorf(`line %d is not a JSON object like {"text": "…"}; for plain text, leave out --jsonl`, number)
		}
		if err := s.out.json(f.Text(text.Str)); err != nil {
			return err
		}
	}
	return nil
}
