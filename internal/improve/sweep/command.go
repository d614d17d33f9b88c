package sweep

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet/internal/trace"
)

// A shell ends with these when it cannot start a command.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

// maxOutput is how much is kept of what git and the operator's commands print.
const maxOutput = 256 << 20

var interpreter = regexp.MustCompile(`^((ba|da|z)?sh|python[\d.]*|node|ruby|perl|php|bun|pwsh)(\.exe)?$`)

// untrackedScript returns the place and the path of a command's own script, if only the checkout has it.
// No other argument may lead there, or the command could edit uncommitted work.
func (s *Sweeper) untrackedScript(t tree, args []string) (i int, path string) {
	if len(args) > 1 && interpreter.MatchString(filepath.Base(args[0])) {
		i = 1
	} else if len(args) == 0 || !strings.ContainsAny(args[0], `/\`) {
		return 0, ""
	}
	path = s.repo.path(s.state.Prefix + args[i])
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || exists(t.path(s.state.Prefix+args[i])) {
		return 0, ""
	}
	return i, path
}

// located returns a command line that finds its script when it runs in t.
func (s *Sweeper) located(t tree, line string) string {
	words := strings.Split(line, " ")
	i, script := s.untrackedScript(t, words)
	if script == "" {
		return line
	}
	words[i] = trace.ShellWord(filepath.ToSlash(script))
	return strings.Join(words, " ")
}

// unlimited makes golangci-lint report everything. Under its limits each fix uncovers another finding, which would count against the fix.
func unlimited(linter []string) []string {
	linter = slices.Clone(linter)
	for i := 1; i < len(linter); i++ {
		if linter[i] == "run" && strings.HasPrefix(filepath.Base(linter[i-1]), "golangci-lint") {
			return slices.Insert(linter, i+1, "--max-issues-per-linter=0", "--max-same-issues=0", "--uniq-by-line=false")
		}
	}
	return linter
}
