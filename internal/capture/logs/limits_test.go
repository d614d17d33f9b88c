package logs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
)

// filler is an endless run of one letter.
type filler struct{}

var fillerBlock = []byte(strings.Repeat("x", 64<<10))

func (filler) Read(p []byte) (int, error) { return copy(p, fillerBlock), nil }

func (f logFolder) pipe(parts ...io.Reader) Report {
	f.t.Helper()
	opts := Options{Stdin: io.MultiReader(parts...)}
	return fixture.Must(Import(f.t.Context(), f.Store, f.Config, []string{"-"}, opts))(f.t)
}

func TestARecordPastALimitIsNamedAndTheRestIsKept(t *testing.T) {
	whettest.Bulk(t)
	t.Parallel()
	advised := tooLong + "; split it, or shorten it"
	const row, asked = `{"query":"a","response":"b"}` + "\n", `{"role":"user","content":"a"}`
	for _, c := range []struct {
		before string
		filled int64
		after  string
		want   string
	}{
		{"NAV | a\nNAV | ", maxRecord, "\nNAV | b\n", advised},
		{"query,response\nq,\"", maxRecord, "\"\na,b\nc,d\n", advised},
		{"query,response\nq,\"a\n", maxRecord, "\"\na,b\nc,d\n", tooLong + "; this row runs to line 3"},
		{row + `{"query":"`, maxRecord, "\"}\n" + row, advised},
		{row + `{"messages":[` + strings.Repeat("{},", maxItems), 0, "{}]}\n" + row, tooMany},
		{`{"messages":[` + asked + "]}\n" + `{"messages":[` + strings.Repeat(asked+",", maxMessages), 0,
			"{}]}\n" + `{"messages":[` + asked + "," + asked + "]}", tooManyMessages},
		{"query,response,tools\nq,r," + strings.Repeat("t;", maxMessages), 0, "t\na,b,\nc,d,\n", tooManyTools},
		{`{"messages":[` + asked + "]}\n" + `{"messages":[{"role":"assistant","tool_calls":[` +
			strings.Repeat(`{"function":{"name":"t"}},`, maxMessages+1), 0,
			"{}]}]}\n" + `{"messages":[` + asked + "," + asked + "]}", tooManyTools},
		{"query,response\n" + strings.Repeat(",", 1<<20), 0, "\na,b\nc,d\n", tooWide},
	} {
		r := newFolder(t).pipe(strings.NewReader(c.before), io.LimitReader(filler{}, c.filled),
			strings.NewReader(c.after))
		if r.Added.Events+r.Added.Turns != 2 || len(r.Skipped) != 1 || r.Skipped[0] != (Skip{"stdin", 2, c.want}) {
			t.Errorf("%.20q gave %+v", c.before, r)
		}
	}
}

func TestPartsInTheTextOfSpansAreCountedForTheWholeRecord(t *testing.T) {
	whettest.Bulk(t)
	t.Parallel()
	export := func(first, spans, parts int) string {
		var all []string
		for i := range spans {
			all = append(all, fmt.Sprintf(`{"traceId":"%032x","spanId":"%016[1]x","attributes":[
				{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"gen_ai.input.messages","value":{"stringValue":%q}}]}`,
				first+i, `[{"role":"user","parts":[`+strings.Repeat("{},", parts)+`{"type":"text","content":"a"}]}]`))
		}
		return strings.ReplaceAll(`{"resourceSpans":[{"scopeSpans":[{"spans":[`+strings.Join(all, ",")+"]}]}]}", "\n", "") + "\n"
	}
	r := newFolder(t).pipe(strings.NewReader(export(1, 1, 0) + export(100, 25, 90_000) + export(2, 1, 0)))
	if r.Added.Calls != 2 || len(r.Skipped) != 1 || r.Skipped[0] != (Skip{"stdin", 2, tooManyParts}) {
		t.Errorf("got %+v", r)
	}
}

func TestARecordThatNeverEndsStopsItsFile(t *testing.T) {
	whettest.Bulk(t)
	t.Parallel()
	const row = `{"query":"a","response":"b"}`
	for _, before := range []string{"NAV | a\nNAV | ", "query,response\na,b\nq,\"", "query,response\na,b\nq,\"a\n",
		row + "\n" + `{"query":"`, "[" + row + ",\n" + `{"query":"`} {
		w := newFolder(t)
		opts := Options{Stdin: io.MultiReader(strings.NewReader(before), filler{})}
		r, err := Import(t.Context(), w.Store, w.Config, []string{"-"}, opts)
		line := fmt.Sprintf("line %d:", 2+strings.Count(before, "response\n"))
		if !errors.Is(err, errEndless) || !strings.Contains(err.Error(), line) || r.Added.Events+r.Added.Turns != 1 {
			t.Errorf("%q gave %+v and %v", before, r.Added, err)
		}
	}
}

// A long line of a file on the disk is measured first, and then read again.
func TestALongLineOfAFileIsReadWhole(t *testing.T) {
	t.Parallel()
	w, long := newFolder(t), strings.Repeat("x ", sampleBytes/2)+"end"
	for name, text := range map[string]string{
		"a.jsonl": `{"query":"a","response":"b"}` + "\n" + `{"query":"c","response":"` + long + `"}`,
		"b.csv":   "query,response\r\nd," + long + "\r\ne,b\r\n",
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		fixture.Must(Import(t.Context(), w.Store, w.Config, []string{path}, Options{}))(t)
	}
	w.Want("SELECT group_concat(query || length(response) || substr(response, -3), ' ' ORDER BY query) FROM turns",
		fmt.Sprintf("a1b c%dend d%[1]dend e1b", len(long)))
}

func TestCarriageReturnsAreReadOrRefusedHoweverLongTheLines(t *testing.T) {
	t.Parallel()
	w, long := newFolder(t), "NAV | "+strings.Repeat("x", headSize)
	if r := w.pipe(strings.NewReader("NAV | a\r" + long + "\rNAV | b\r")); r.Added.Events != 3 {
		t.Errorf("with a long second line: %+v", r)
	}
	opts := Options{Stdin: strings.NewReader(long + "\rNAV | c\r")}
	if r, err := Import(t.Context(), w.Store, w.Config, []string{"-"}, opts); !errors.Is(err, errLineEnds) || r.Added.Events != 0 {
		t.Errorf("with a long first line: %+v, %v", r, err)
	}
}

func TestAStrayQuoteTakesNoOtherRow(t *testing.T) {
	t.Parallel()
	w := newFolder(t)
	for i, c := range []struct {
		early, late string
		turns       int
		said        string
	}{
		{`"oops`, `"a, b"`, 40, ""},
		{`"oops`, "plain", 40, ""},
		{`"oops`, "\"two\nlines\"", 40, ""},
		{`"oops`, `"again`, 40, ""},
		{`"oops`, `a nail of 5"`, 20, "lines up to 32 look like rows"},
	} {
		text := "agent,query,response\n"
		for n := range 40 {
			text += fmt.Sprintf("a%d,%s,r%d\n", i, cmp.Or(map[int]string{10: c.early, 30: c.late}[n], "q"), n)
		}
		r := w.pipe(strings.NewReader(text))
		if said := fmt.Sprint(r.Skipped); r.Added.Turns != c.turns || !strings.Contains(said, c.said) ||
			c.said == "" && said != "[]" {
			t.Errorf("%s and %s gave %+v", c.early, c.late, r)
		}
	}
	w.Want("SELECT query FROM turns WHERE agent = 'a0' AND response = 'r10'", `"oops`)
}
