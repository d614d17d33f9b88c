package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/shell"
	"whet/internal/trace"
)

// Finding is one complaint of a linter.
type Finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

func (f Finding) String() string {
	return fmt.Sprintf("%s:%d:%d: %s (%s)", f.File, f.Line, f.Column, strings.TrimSuffix(trace.OneLine(f.Message), " ("+f.Rule+")"), f.Rule)
}

var (
	colour   = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
	textLine = regexp.MustCompile(`^((?:[A-Za-z]:)?[^:\s|][^:|]*):(\d+)(?::(\d+))?:\s*(\S.*)$`)
	ruleIDs  = regexp.MustCompile(`^([A-Z]+\d{2,})\b|[(\[](?:(?:Error|Warning)/)?([\w@/.=-]+)[)\]]$`)
	variable = regexp.MustCompile("\"[^\"]*\"|'[^']*'|`[^`]*`|\\d+")
	allClear = regexp.MustCompile(`(?i)all (checks )?(passed|good|clear)|\b(0|no) (lint\w* )?(issues|problems|errors|findings|offenses|violations|warnings)` +
		`|rated at 10\.00|^(ok|clean|passed|success)\b`)
	jsonOpen = regexp.MustCompile(`(?m)^(\{|\[\s*(\{|\]|$))`)
)

// readFindings reads a linter's output. What cannot be read is an error, since it would otherwise mean "all fixed".
func readFindings(r shell.Exit) (findings []Finding, err error) {
	stdout := tidy(r.Stdout)
	if r.TimedOut || r.Cut || r.Code < 0 {
		return nil, errors.New("the linter did not finish: " + cmp.Or(r.Failure(), "its output is too large"))
	}
	understood := false
	if at := jsonOpen.FindStringIndex(stdout); at != nil {
		if findings, understood, err = readJSON(gjson.Parse(stdout[at[0]:]).Get("@this")); err != nil {
			return nil, err
		}
	}
	if !understood {
		findings = readText(stdout + "\n" + tidy(r.Stderr))
		understood = len(findings) > 0 || stdout == "" || jsonOpen.FindStringIndex(stdout) == nil && allClear.MatchString(stdout)
	}
	if !understood || len(findings) == 0 && r.Code != 0 {
		return nil, fmt.Errorf("cannot read the linter's output (exit %d): %q; have it print SARIF, ESLint or golangci-lint JSON, or `file:line:col: message`",
			r.Code, trace.Clip(trace.OneLine(stdout+" "+r.Stderr), 200))
	}
	for i, f := range findings {
		findings[i].Rule = cmp.Or(f.Rule, trace.Clip(variable.ReplaceAllString(trace.OneLine(f.Message), "…"), 60))
	}
	return findings, nil
}

func tidy(output string) string {
	return strings.TrimSpace(strings.TrimPrefix(colour.ReplaceAllString(shell.Text(output), ""), "\ufeff"))
}

func readJSON(doc gjson.Result) (findings []Finding, understood bool, err error) {
	raw := doc.Raw
	if !trace.ValidJSON(raw) { // golangci-lint follows its JSON with a summary
		raw, _, _ = strings.Cut(raw, "\n")
		if !trace.ValidJSON(raw) {
			return nil, false, nil
		}
	}
	add := func(item gjson.Result, file, line, column, rule, message string) {
		findings = append(findings, Finding{file, int(item.Get(line).Int()), int(item.Get(column).Int()), item.Get(rule).Str, item.Get(message).Str})
	}
	doc = gjson.Parse(raw)
	switch {
	case doc.Get("runs").IsArray(): // SARIF
		for _, run := range doc.Get("runs").Array() {
			if run.Get("invocations.0.executionSuccessful").Type == gjson.False && len(run.Get("results").Array()) == 0 {
				return nil, true, errors.New("the linter's SARIF says that it did not run successfully")
			}
			for _, result := range run.Get("results").Array() {
				const at = "locations.0.physicalLocation."
				if kind := result.Get("kind").Str; (kind == "" || kind == "fail") && len(result.Get("suppressions").Array()) == 0 {
					uri := cmp.Or(result.Get(at+"artifactLocation.uri").Str, run.Get("artifacts."+result.Get(at+"artifactLocation.index").Raw+".location.uri").Str)
					add(result, pathOf(uri), at+"region.startLine", at+"region.startColumn", "ruleId", "message.text")
				}
			}
		}
	case doc.Get("Issues").Exists(): // golangci-lint
		if failure := doc.Get("Report.Error").Str; failure != "" {
			return nil, true, errors.New("the linter failed: " + failure)
		}
		for _, issue := range doc.Get("Issues").Array() {
			add(issue, issue.Get("Pos.Filename").Str, "Pos.Line", "Pos.Column", "FromLinter", "Text")
		}
	case doc.IsArray() && (len(doc.Array()) == 0 || doc.Get("0.filePath").Exists()): // ESLint
		for _, file := range doc.Array() {
			for _, message := range file.Get("messages").Array() {
				add(message, file.Get("filePath").Str, "line", "column", "ruleId", "message")
			}
		}
	default:
		return nil, false, nil
	}
	return findings, true, nil
}

func pathOf(uri string) string {
	if u, err := url.Parse(uri); err == nil && (u.Scheme == "file" || u.Scheme == "") {
		return u.Path
	}
	return uri
}

func readText(output string) (findings []Finding) {
	for line := range strings.Lines(output) {
		m := textLine.FindStringSubmatch(strings.TrimPrefix(strings.TrimRight(line, "\r\n "), "vet: "))
		// A log's timestamp looks like a position, and a note belongs to the finding before it.
		if m == nil || !strings.ContainsAny(m[1], "./\\") && strings.ContainsAny(m[1], "0123456789") || strings.HasPrefix(m[4], "note: ") {
			continue
		}
		f := Finding{File: m[1], Message: m[4]}
		f.Line, _ = strconv.Atoi(m[2])
		f.Column, _ = strconv.Atoi(m[3]) // 0 where there is none
		if id := ruleIDs.FindStringSubmatch(f.Message); id != nil {
			f.Rule = id[1] + id[2]
		}
		findings = append(findings, f)
	}
	return findings
}

// report is findings by file. Paths are relative to the repository, with forward slashes.
type report map[string][]Finding

func (r report) total() (n int) {
	for _, findings := range r {
		n += len(findings)
	}
	return n
}

func byRule(findings []Finding) map[string]int {
	counts := map[string]int{}
	for _, f := range findings {
		counts[f.Rule]++
	}
	return counts
}

// worse returns a finding of a rule that has more findings than before, if there is one.
// Counting all rules together would let one syntax error stand in for ten findings.
func worse(before, after []Finding) (Finding, bool) {
	had, has := byRule(before), byRule(after)
	for _, f := range after {
		if has[f.Rule] > had[f.Rule] {
			return f, true
		}
	}
	return Finding{}, false
}
