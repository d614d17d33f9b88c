package detect

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// cause is a reason for a tool error that shows whatever the error's wording.
type cause struct {
	name, title string
	severity    trace.Severity
	holds       func(line []action, i int, text string) bool
}

// causes is in order of precedence.
var causes = []cause{
	{trace.CauseDeclined, "A person or a permission rule declined a tool call", trace.Info,
		func(_ []action, _ int, text string) bool { return declined.MatchString(trace.Clip(text, 600)) }},
	{trace.CauseLeftoverCD, "Relative paths fail after an earlier cd left the shell in another folder", trace.Warning, leftoverCD},
	{trace.CauseFailingCheck, "Tests, linters or builds reported failures", trace.Info, failingCheck},
	{trace.CauseOutage, "A service that a tool depends on was unavailable", trace.Info,
		func(_ []action, _ int, text string) bool { return outage.MatchString(errorLine(text)) }},
}

func causeOf(line []action, i int, text string) *cause {
	for j := range causes {
		if causes[j].holds(line, i, text) {
			return &causes[j]
		}
	}
	return nil
}

var (
	declined = regexp.MustCompile(`(?i)user (doesn't|does not|did not|didn't) want to|(rejected|denied|declined|cancell?ed|aborted|interrupted) by (the )?user` +
		`|user (has )?(rejected|denied|declined|cancell?ed)|requires? (explicit )?approval|requested permissions? to|haven't granted` +
		`|permission to use .* (has been|was) denied|was blocked\. for security|tool use was rejected`)
	statedReason = regexp.MustCompile(`(?is)(?:reason for the rejection|the user said|with (?:the )?(?:reason|feedback|message)):\s*(.+)`)
	outage       = regexp.MustCompile(`(?i)\b(status( code)?|http|error)\W{1,3}(429|50[0234]|529)\b|bad gateway|service (is )?(temporarily )?unavailable` +
		`|gateway time-?out|too many requests|rate.?limit|overloaded|connection (reset|refused|timed out)|ECONNRESET|ECONNREFUSED|ETIMEDOUT|try again later`)
	missingPath = regexp.MustCompile(`(?i)no such file or directory|file or directory not found|cannot find (the )?(path|file|module)|does not exist|ENOENT`)
	changeDir   = regexp.MustCompile(`(?:^|&&|;|\n)\s*(?:cd|pushd)\s+["']?([^\s"';&|]+)`)
	checker     = regexp.MustCompile(`(?:^|[\s/;&|(])(pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|playwright test|tsc|mypy|pyright|ty check|ruff|flake8|pylint` +
		`|eslint|biome|rubocop|shellcheck|golangci-lint|staticcheck|pre-commit|act|(?:go|cargo|dotnet|swift|mix|deno|bazel) (?:test|vet|build|check|clippy)` +
		`|(?:npm|pnpm|yarn|bun|make|just|mvn|gradlew?|rake)(?: run)? (?:test|lint|check|build|typecheck|verify|ci)[\w:-]*)(?:\s|$)`)
	checkTool   = regexp.MustCompile(`(?i)^(run_?)?(tests?|lint(er)?|checks?|build|typecheck)$`)
	checkOutput = regexp.MustCompile(`(?m)\b\d+ (failed|failing)\b|^(--- )?FAIL(ED)?\b|^Found \d+ (errors?|diagnostics?)|AssertionError`)
	neverRan    = regexp.MustCompile(`(?i)command not found|unrecognized arguments|unknown (option|flag|command)|missing script|failed to spawn`)
)

// declineReason returns the user's own words in a declined tool call, or "".
func declineReason(text string) string {
	if m := statedReason.FindStringSubmatch(text); m != nil && declined.MatchString(text) {
		said, _, _ := strings.Cut(m[1], "<system-reminder>")
		return strings.TrimSpace(said)
	}
	return ""
}

// command returns the shell command that an action ran, or "".
func command(a action) string {
	for _, field := range []string{"command", "cmd"} {
		switch value := gjson.Get(a.Arguments, field); {
		case value.IsArray():
			words := value.Array()
			if len(words) == 3 && strings.HasSuffix(words[0].Str, "sh") {
				return words[2].Str
			}
			return strings.Trim(strings.ReplaceAll(value.Raw, `","`, " "), `["]`)
		case value.Str != "":
			return value.Str
		}
	}
	return ""
}

// program returns the first program in a command, past any cd and variables.
func program(command string) string {
	for part := range strings.SplitSeq(command, "&&") {
		words := slices.DeleteFunc(strings.Fields(part), func(w string) bool { return strings.Contains(w, "=") || w == "sudo" })
		if len(words) > 0 && words[0] != "cd" {
			return path.Base(words[0])
		}
	}
	return ""
}

func failingCheck(line []action, i int, text string) bool {
	ran := command(line[i])
	return (checker.MatchString(ran) || checkTool.MatchString(line[i].Name) || ran != "" && checkOutput.MatchString(text)) &&
		!neverRan.MatchString(trace.Clip(text, 300))
}

// leftoverCD holds when a relative path is missing while the shell is still where an earlier command took it:
// the path starts with that very folder, or the cd was meant for that one command.
func leftoverCD(line []action, i int, text string) bool {
	ran := command(line[i])
	if ran == "" || !missingPath.MatchString(trace.Clip(text, 2000)) {
		return false
	}
	for _, earlier := range slices.Backward(line[:i]) {
		moves := changeDir.FindAllStringSubmatch(command(earlier), -1)
		if len(moves) == 0 {
			continue
		}
		folder := path.Base(moves[len(moves)-1][1])
		if cwd := line[i].call.Meta.Get("cwd"); cwd != "" && path.Base(cwd) != folder {
			return false
		}
		passing := strings.Contains(command(earlier), "&&") && !path.IsAbs(moves[len(moves)-1][1]) && !changeDir.MatchString(ran)
		return folder != ".." && slices.ContainsFunc(strings.Fields(ran), func(word string) bool {
			word, _, _ = strings.Cut(strings.Trim(word, `"';`), "::")
			first, _, nested := strings.Cut(strings.TrimPrefix(word, "./"), "/")
			return strings.Contains(text, word) && (first == folder || passing && nested && first != "" && first != "~")
		})
	}
	return false
}
