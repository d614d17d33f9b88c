package sweep

import (
	"testing"

	"whet/internal/shell"
)

func TestReadsEachFormat(t *testing.T) {
	for name, output := range map[string]string{
		"sarif": `{"runs":[{"results":[{"ruleId":"R1","message":{"text":"Unused."},"locations":[{"physicalLocation":{"artifactLocation":{"uri":"src/a%20b.js"},
			"region":{"startLine":3,"startColumn":7}}}]},{"ruleId":"R2","suppressions":[{"kind":"inSource"}]}]}]}`,
		"eslint after npm's banner": "\n> app@1.0.0 lint\n> eslint\n\n" + `[{"filePath":"src/a b.js","messages":[{"ruleId":"R1","message":"Unused.","line":3,"column":7}]}]`,
		"golangci with a summary":   `{"Issues":[{"FromLinter":"R1","Text":"Unused.","Pos":{"Filename":"src/a b.js","Line":3,"Column":7}}]}` + "\n1 issues:\n* R1: 1\n",
		"coloured text with CRLF":   "\ufeff2026-03-01 10:15:00: starting\r\n\x1b[1msrc/a b.js\x1b[0m:3:7: Unused. (R1)\r\nFound 1 error.\r\n",
	} {
		found, err := readFindings(shell.Exit{Stdout: output, Code: 1})
		if err != nil || len(found) != 1 {
			t.Fatalf("%s: %v, %v", name, found, err)
		}
		if f := found[0]; f.File != "src/a b.js" || f.Line != 3 || f.Column != 7 || f.Rule != "R1" {
			t.Errorf("%s: %+v", name, f)
		}
	}
	for _, clean := range []string{"", "All checks passed!", "0 issues.", "[]", `{"Issues":null}`, `{"runs":[{"results":[]}]}`} {
		if found, err := readFindings(shell.Exit{Stdout: clean}); err != nil || len(found) > 0 {
			t.Errorf("%q: %v, %v", clean, found, err)
		}
	}
}
