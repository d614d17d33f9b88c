package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet/internal/trace"
)

// shownOfKind keeps the Markdown readable. The JSON has every finding.
const shownOfKind = 10

var titles = map[string]string{KindReview: "Review", KindWarnings: "Audit of warnings", KindFollowUps: "Audit of follow-ups", KindChallenge: "Challenge"}

// Markdown is the report for people.
func (r *Report) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "# %s: %s\n\n", titles[r.Kind], literal(r.Agent))
	fmt.Fprintf(&b, "%s. %s, of which a model read %d.\n", r.At.Format(time.RFC3339), trace.Count(r.Turns, "turn"), r.Checked)
	if r.Failed {
		b.WriteString("\n**This review is incomplete: a model call failed.**\n")
	}
	var rows, sections strings.Builder
	for i, heading := range []string{"Critical", "Warnings", "Suggestions"} {
		findings := r.of(severities[i])
		slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.heading(), b.heading()) })
		if len(findings) > 0 {
			sections.WriteString("\n## " + heading + "\n")
		}
		for len(findings) > 0 {
			n := 1
			for n < len(findings) && findings[n].heading() == findings[0].heading() {
				n++
			}
			fmt.Fprintf(&rows, "| %s | %s | %d | %s |\n", heading, literal(findings[0].Kind), n, literal(findings[0].Cause))
			writeKind(&sections, findings[:n])
			findings = findings[n:]
		}
	}
	if rows.Len() > 0 {
		b.WriteString("\n| Severity | Kind | Findings | Cause |\n|---|---|---:|---|\n" + rows.String() + sections.String())
	} else if !r.Failed {
		b.WriteString("\nNothing was found in what was checked.\n")
	}
	if r.Voided > 0 {
		fmt.Fprintf(&b, "\nLeft out for quoting what is not in the log: %s.\n", trace.Count(r.Voided, "finding"))
	}
	if len(r.NotChecked) > 0 {
		b.WriteString("\n## Not checked\n\n")
	}
	for _, note := range r.NotChecked {
		b.WriteString("- " + literal(note) + "\n")
	}
	return b.String()
}

// heading is what a finding is listed under: its kind, with its cause if a model named one.
func (f Finding) heading() string {
	if f.Cause == "" {
		return f.Kind
	}
	return f.Kind + ": " + f.Cause
}

func writeKind(b *strings.Builder, findings []Finding) {
	b.WriteString("\n### " + literal(findings[0].heading()) + "\n\n")
	for _, f := range findings[:min(len(findings), shownOfKind)] {
		place := "by " + literal(f.Source)
		if f.TurnID != "" {
			place += ", turn " + f.TurnID
		}
		if f.ChangeID != "" {
			place += ", change " + f.ChangeID
		}
		if f.Decisive {
			place += ", as the decisive step"
		}
		fmt.Fprintf(b, "- Found %s. %s\n", place, literal(f.Issue))
		if f.Quote != "" {
			b.WriteString("  > " + code(f.Quote) + "\n")
		}
	}
	if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Remedy != "" }); i >= 0 {
		b.WriteString("- Remedy: " + literal(findings[i].Remedy) + "\n")
	}
	if more := len(findings) - shownOfKind; more > 0 {
		fmt.Fprintf(b, "- And %d more, which the JSON report lists.\n", more)
	}
}

var markup = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "<", `\<`, "|", `\|`, "&", `\&`, "~", `\~`, " _", ` \_`)

// literal keeps text from being read as Markdown.
func literal(text string) string { return markup.Replace(trace.Printable(trace.OneLine(text))) }

// code puts text in a span that nothing in it can close.
func code(text string) string {
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + " " + trace.Printable(trace.OneLine(text)) + " " + fence
}
