package promote

import (
	"regexp"
	"strings"

	"whet/internal/trace"
)

// fault is an operational fault that a script can check for. The groups of its expression capture
// what the script needs, and admit no character that means anything to a shell.
type fault struct {
	name string
	sign *regexp.Regexp
}

var faults = []fault{
	{"port", regexp.MustCompile(`(?i)refused(?: on)? port (\d{2,5})\b|refused.{0,20}(?:localhost|127\.0\.0\.1):(\d{2,5})\b` +
		`|(?:localhost|127\.0\.0\.1)(?::| port )(\d{2,5})\b.*refused`)},
	{"program", regexp.MustCompile(`(?:^|: )([A-Za-z][\w.+-]{0,40}): (?:command )?not found$|command not found: ([A-Za-z][\w.+-]{0,40})$`)},
	{"variable", regexp.MustCompile(`\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)\W* (?:environment variable )?(?:is not set|not set|unbound variable|must be set)`)},
	{"module", regexp.MustCompile(`No module named '([A-Za-z]\w{0,40})['.]`)},
	{"disk", regexp.MustCompile(`(?i)(no space left) on device|(disk (?:is )?full)`)},
}

// writeGate returns the name and the script of a gate for the fault that most of the signals show, if there is one.
func writeGate(signals []trace.Signal) (name, script string, err error) {
	for _, f := range faults {
		var values tally
		shown := 0
		for _, s := range signals {
			if m := f.sign.FindStringSubmatch(summary(s)); m != nil {
				values.add(m[1:]...)
				shown++
			}
		}
		if shown*2 > len(signals) {
			script, err = execute("gate "+f.name, strings.Join(values.top(3, 1), " "))
			return f.name, strings.TrimSpace(script), err
		}
	}
	return "", "", nil
}

func summary(s trace.Signal) string {
	if s.Detail.Summary != "" {
		return s.Detail.Summary
	}
	return s.Evidence
}
