package check

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"mvdan.cc/sh/v3/syntax"

	"whet/internal/trace"
)

// An editor has an argument called command too, so the tool's name has to say that it is a shell.
var shellTool = regexp.MustCompile(
	`(?i)bash|shell|terminal|console|command|cmd|exec|(^|[^a-z])(z?sh|ssh|cli|run)($|[^a-z])`)

// IsShell reports whether a tool's name says that it runs shell commands.
func IsShell(tool string) bool { return shellTool.MatchString(tool) }

var commandFields = []string{"command", "cmd", "commands", "action.command", "action.commands", "CommandLine", "script"}

const (
	// maxNesting bounds commands that run commands, such as sudo env bash -c.
	maxNesting = 16
	// maxBrackets bounds how deeply the parser can recurse.
	maxBrackets = 20_000
)

// Commands returns each simple command that a call to a shell tool would run, as its words without quotes.
// What only the shell can know, such as $HOME, stays as it is written. A command that another one runs
// (sudo, env, xargs, bash -c) is listed after it, and so is /usr/bin/npm again as npm. Other tools have none.
func Commands(tool, arguments string) ([][]string, error) {
	if !IsShell(tool) {
		return nil, nil
	}
	var l commandList
	if !strings.HasPrefix(strings.TrimSpace(arguments), "{") { // a tool that takes plain text
		l.script(arguments, 0)
		return l.commands, l.err
	}
	if !trace.ValidJSON(arguments) {
		return nil, errors.New("the arguments are not a JSON object")
	}
	for _, field := range commandFields {
		value := gjson.Get(arguments, field)
		var words []string
		for _, word := range value.Array() {
			words = append(words, word.String())
		}
		if !value.IsArray() || strings.HasSuffix(field, "commands") || len(words) == 1 {
			for _, script := range words {
				l.script(script, 0)
			}
		} else if script, ok := scriptOf(words); ok { // the client's own way to start a shell
			l.script(script, 0)
		} else {
			l.add(words, 0)
		}
	}
	return l.commands, l.err
}

type commandList struct {
	commands [][]string
	err      error
}

func (l *commandList) script(text string, depth int) {
	if strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets {
		l.err = fmt.Errorf("the shell command has over %d brackets", maxBrackets)
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		l.err = fmt.Errorf("the shell command cannot be parsed: %w", err)
		return
	}
	source := func(n syntax.Node) string {
		end := min(int(n.End().Offset()), len(text))
		return text[min(int(n.Pos().Offset()), end):end]
	}
	for node := range syntax.Preorder(file) {
		var words []string
		switch n := node.(type) {
		case *syntax.CallExpr:
			for _, word := range n.Args {
				words = append(words, unquote(word.Parts, false, source))
			}
		case *syntax.DeclClause:
			words = []string{n.Variant.Value}
			for _, assignment := range n.Args {
				words = append(words, source(assignment))
			}
		}
		l.add(words, depth)
	}
}

var escaped, escapedInQuotes = regexp.MustCompile(`\\(.)`), regexp.MustCompile("\\\\([$`\"\\\\])")

func unquote(parts []syntax.WordPart, quoted bool, source func(syntax.Node) string) string {
	var b strings.Builder
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			switch {
			case !strings.Contains(p.Value, `\`):
				b.WriteString(p.Value)
			case quoted:
				b.WriteString(escapedInQuotes.ReplaceAllString(p.Value, "$1"))
			default:
				b.WriteString(escaped.ReplaceAllString(p.Value, "$1"))
			}
		case *syntax.SglQuoted:
			b.WriteString(p.Value)
		case *syntax.DblQuoted:
			b.WriteString(unquote(p.Parts, true, source))
		default:
			b.WriteString(source(part))
		}
	}
	return b.String()
}

// wrappers run the rest of their words as a command. Each has its options that take a value.
var wrappers = map[string][]string{
	"sudo": {"-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group", "--chdir"},
	"doas": {"-u", "-C"}, "env": {"-u", "-C", "--unset", "--chdir"}, "nice": {"-n"}, "ionice": {"-c", "-n"},
	"timeout": {"-k", "-s", "--signal", "--kill-after"}, "stdbuf": {"-i", "-o", "-e"}, "time": {"-f", "-o"},
	"xargs": {"-I", "-n", "-P", "-L", "-d", "-a", "-s", "-E"}, "exec": {"-a"}, "watch": {"-n"},
	"nohup": nil, "setsid": nil, "command": nil, "builtin": nil,
}

func (l *commandList) add(words []string, depth int) {
	if len(words) == 0 {
		return
	}
	if depth > maxNesting {
		l.err = fmt.Errorf("the shell command nests over %d levels", maxNesting)
		return
	}
	l.commands = append(l.commands, words)
	name, rest := words[0], words[1:]
	valued, wraps := wrappers[name]
	script, isShell := scriptOf(words)
	switch {
	case path.IsAbs(name):
		l.add(append([]string{path.Base(name)}, rest...), depth+1)
	case isShell:
		l.script(script, depth+1)
	case name == "eval":
		l.script(strings.Join(rest, " "), depth+1)
	case name == "find":
		if i := slices.IndexFunc(rest, func(w string) bool { return w == "-exec" || w == "-execdir" }); i >= 0 {
			l.add(rest[i+1:], depth+1)
		}
	case name == "command" && len(rest) > 0 && strings.EqualFold(rest[0], "-v"): // it only looks the name up
	case wraps:
		for len(rest) > 0 && (strings.HasPrefix(rest[0], "-") || strings.Contains(rest[0], "=")) {
			if slices.Contains(valued, rest[0]) && len(rest) > 1 {
				rest = rest[1:]
			}
			rest = rest[1:]
		}
		if name == "timeout" && len(rest) > 0 {
			rest = rest[1:]
		}
		l.add(rest, depth+1)
	}
}

// scriptOf returns what a shell is given to run with -c, -lc and the like.
func scriptOf(words []string) (string, bool) {
	if len(words) < 3 || !slices.Contains([]string{"sh", "bash", "zsh", "dash", "ksh", "ash"}, path.Base(words[0])) {
		return "", false
	}
	for i, word := range words[1 : len(words)-1] {
		if strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, "c") {
			return words[i+2], true
		}
	}
	return "", false
}
