package web

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"whet/internal/diagnose/review"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
)

var markupInLogs = []string{
	"<script>alert(1)</script>", "a <img src=x onerror=alert(1)> b", "[click](javascript:alert(1))",
	"![pixel](https://pages.example/p.png)", "<https://pages.example>", "[ref]: https://pages.example",
	"(__init__) &amp; &#60;", `"quoted" <!-- note -->`,
}

func TestProseShowsTextAsItWasWritten(t *testing.T) {
	for _, text := range append(markupInLogs, `C:\*.go\`, "# one\n\n    - **two**\n> three", "a ` b", "") {
		got := string(fixture.Must(prose(text))(t))
		if strings.Contains(got, "<") || html.UnescapeString(got) != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	id := strings.Repeat("a1", 12)
	whettest.Contains(t, string(fixture.Must(prose("Run `ls <dir>` as in turn "+id+"."))(t)),
		`Run <code>ls &lt;dir&gt;</code> as in <a href="/turns/`+id+`">turn a1a1`, "</a>.")
}

func TestAReportHasNoMarkupFromLogs(t *testing.T) {
	for _, text := range markupInLogs {
		got := string(fixture.Must(report(text))(t))
		if strings.Count(got, "<") != 2 || !strings.HasPrefix(got, "<p>") {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAReportKeepsItsStructure(t *testing.T) {
	r := review.Report{Kind: review.KindReview, Agent: "reed", Failed: true, NotChecked: markupInLogs}
	id := strings.Repeat("a1", 12)
	got := string(fixture.Must(report(r.Markdown() +
		"\n| Kind | Findings |\n|---|---:|\n| a \\| b | 2 |\n\n- Found in turn " + id + ".\n  > `` a ` b ``\n"))(t))
	whettest.Contains(t, got, "<strong>This review is incomplete", "<h2>Not checked</h2>", "<td>a | b</td>",
		"<td>2</td>", `href="/turns/`+id, "<blockquote>", "<code>a ` b</code>")
	whettest.Contains(t, html.UnescapeString(regexp.MustCompile(`<.*?>`).ReplaceAllString(got, "")), markupInLogs...)
	if strings.Contains(got, "<h1") {
		t.Errorf("the title is repeated: %s", got)
	}
}
