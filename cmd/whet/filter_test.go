package main

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"whet/internal/whettest"
)

func TestTheFilterRoute(t *testing.T) {
	r := newRig(t, "filter: strict, banned_phrases: [indeed]", saysFine)
	for body, want := range map[string]string{
		`{"text":"<think>a</think>b indeed"}`: `"text":"b indeed"`,
		`{"text":"indeed b","agent":"reed"}`:  `{"text":"b","hits":[{"cause":"banned_phrase"`,
		`{"text":"a","mode":"loud"}`:          "use watch, strip or strict",
		`{"text":"a","agent":"red"}`:          "no agent",
		`{}`:                                  "needs the reply",
	} {
		whettest.Contains(t, r.post("/api/v1/filter", body).Body, want)
	}
}

func TestTheFilterCommand(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	for _, c := range []struct {
		args, stdin, stdout string
		code                int
	}{
		{"", "<think>a</think>\nb\r\n\xff", "b\r\n\xff", 0},
		{"", "<think>a", "", 3},
		{"--mode watch", "<think>a</think>b", "<think>a</think>b", 0},
		{"--mode loud", "a", "", 2},
		{"--json", "a</think>b", `{"text":"b","hits":[{"cause":"reasoning_markup","subject":"</think>","sample":"a</think>"}]}` + "\n", 0},
		{"--jsonl", "\ufeff" + `{"id":1,"text":"a"}` + "\r\n\r\n" + `{"text":"b"}`, `{"text":"a","hits":[]}` + "\n" + `{"text":"b","hits":[]}` + "\n", 0},
		{"--jsonl", `{"text":"a"}` + "\nplain\n", `{"text":"a","hits":[]}` + "\n", 1},
	} {
		if got := w.Try(c.stdin, append([]string{"filter"}, strings.Fields(c.args)...)...); got.Stdout != c.stdout || got.Code != c.code {
			t.Errorf("filter %s on %q: got %+v", c.args, c.stdin, got)
		}
	}

	cmd := w.Command("filter", "--mode", "strict")
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(stdin, "<think>a</think>Early. <th")
	if got, err := bufio.NewReader(stdout).ReadString('.'); got != "Early." {
		t.Errorf("before the input ended: got %q, %v", got, err)
	}
	_ = stdin.Close()
	_ = cmd.Wait()
}
