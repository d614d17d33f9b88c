package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whet/internal/whettest"
)

func TestTablesNameWhatTheyCannotRead(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	w.Write("bot/a.csv", "time,query,response,output_tokens\n01/02/2026,a,b,1\n2026-03-01,c,d,lots\n2026-03-01,e,f,g,h\n2026-03-01,\"i")
	whettest.Contains(t, w.Try("", "import", "bot/a.csv").Stderr, `a.csv:2: skipped: the date "01/02/2026"`, "--dates dmy",
		`a.csv:3: skipped: the output_tokens "lots"`, "a.csv:4: skipped: 5 cells", "a.csv:5: skipped: the file ends")
	w.Run("import", "bot/a.csv", "--dates", "dmy")
	w.Want("SELECT group_concat(date(started_at) || query, ' ' ORDER BY started_at) FROM turns", "2026-02-01a 2026-03-01c")
	whettest.Contains(t, w.Try("", "import", w.Write("b.csv", "said;heard\na;b\n")).Stderr, "columns said, heard", "--map")
}

func TestFollowTailsRotatesAndResumes(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	line := func(n int) string { return flatLine(fmt.Sprintf("01T10:00:%02d", n), fmt.Sprint(n)) }
	log := w.Write("bot.jsonl", line(1)+line(2))
	w.Write("days/2026-03-01/a.log", "NAV | one\n")
	add := func(path, text string) {
		f, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = f.WriteString(text)
		_ = f.Close()
	}
	follow := func() (stop func() string) {
		var out strings.Builder
		cmd := w.Command("import", "--follow", "--json", "--agent", "reed", "bot.jsonl", "days")
		cmd.Stdout, cmd.Stderr = &out, &out
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		return func() string {
			_ = cmd.Process.Signal(os.Interrupt)
			if err := cmd.Wait(); err != nil || strings.Contains(out.String(), "skipped:") {
				t.Errorf("it ended with %v:\n%s", err, &out)
			}
			return out.String()
		}
	}
	await := func(want string) {
		t.Helper()
		whettest.Eventually(t, want+" is stored", func() bool {
			return w.Value("SELECT group_concat(t, ' ' ORDER BY t) FROM (SELECT query AS t FROM turns UNION ALL SELECT text FROM events)") == want
		})
	}
	stop := follow()
	await("1 2 one")
	add(log, line(3)+line(4)[:30])
	add(filepath.Join(w.Home, "days/2026-03-01/a.log"), "NAV | one\nNAV | tw")
	await("1 2 3 one one")
	add(log, line(4)[30:])
	if err := os.Rename(log, log+".1"); err != nil {
		t.Fatal(err)
	}
	w.Write("bot.jsonl", line(5)+line(6)+line(7))
	add(filepath.Join(w.Home, "days/2026-03-01/a.log"), "o\n")
	w.Write("days/2026-03-02/a.log", "NAV | three\n")
	await("1 2 3 4 5 6 7 one one three two")
	stop()

	add(log, line(8))
	stop = follow()
	await("1 2 3 4 5 6 7 8 one one three two")
	whettest.Contains(t, stop(), `"records":2,`) // the last that it had read, and the new one
}
