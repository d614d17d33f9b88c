package wire

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

func nthDialect(n uint8) *Dialect { return Dialects[int(n)%len(Dialects)] }

// ambiguous reports whether some object has a key twice, which parsers read in different ways.
func ambiguous(value gjson.Result) (found bool) {
	seen := map[string]bool{}
	for key, inner := range value.ForEach {
		found = found || value.IsObject() && seen[key.Str] || value.Type == gjson.JSON && ambiguous(inner)
		seen[key.Str] = true
	}
	return found
}

// keeps reports whether edited has all of the bytes of body in order, but for values that said nothing.
func keeps(edited, body string) bool {
	for _, b := range []byte(strings.ReplaceAll(body, "null", "")) {
		at := strings.IndexByte(edited, b)
		if at < 0 && b > ' ' {
			return false
		} else if b > ' ' {
			edited = edited[at+1:]
		}
	}
	return true
}

func FuzzRequests(f *testing.F) {
	for path, body := range requests {
		for at := range uint8(3) {
			f.Add(uint8(slices.Index(Dialects, For(path))), body, at)
		}
	}
	f.Fuzz(checkRequest)
}

func checkRequest(t *testing.T, dialect uint8, body string, index uint8) {
	const text = "Mind \"é\"\n\\."
	d := nthDialect(dialect)
	was, err := d.Split(body)
	if err != nil || trace.Bounded(body, trace.MaxItems) != nil {
		return
	}
	for builder := range builders {
		if _, built := builder.Build(replayOf(builder, d, was)); trace.ValidJSON(body) && !trace.ValidJSON(built) {
			t.Fatalf("%s built %s", builder.Name, built)
		}
	}
	check := func(edit string, edited string, err error, touched int) {
		if err != nil || edited == body || !trace.ValidJSON(body) || ambiguous(gjson.Parse(body)) {
			return
		}
		now, err := d.Split(edited)
		if err != nil || !trace.ValidJSON(edited) || !strings.Contains(edited, "Mind") ||
			len(now.Messages) != len(was.Messages) {
			t.Fatalf("%s, %s: %v\n%s", d.Name, edit, err, edited)
		}
		if touched >= 0 {
			now.Messages[touched] = was.Messages[touched]
		} else {
			now.System = was.System
		}
		if fmt.Sprint(now) != fmt.Sprint(was) || touched >= 0 && !keeps(edited, body) {
			t.Fatalf("%s, %s, changed more:\n%s\n%+v\n%+v", d.Name, edit, edited, was, now)
		}
	}
	if edited, err := d.AddText(body, text); !was.Closed && (was.System != nil || !strings.Contains(d.Name, "ollama")) {
		check("added", edited.String(), err, -1)
	}
	if at := int(index); at < len(was.Messages) && d.Message(was.Messages[at]).Role != trace.RoleAssistant {
		edited, err := d.Attach(body, at, text)
		check("attached", edited.String(), err, at)
	}
	if d.HasTools() {
		d.Continue(body, trace.Message{Parts: []trace.Part{{Type: trace.PartToolCall, Name: "f"}}}, []string{text})
	}
}

// streamOf writes lines, each a name, a space and data, as a dialect streams them. No fuzzer finds a frame's checksum.
func streamOf(d *Dialect, lines string) (stream string) {
	for line := range strings.Lines(lines) {
		name, data, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(line, "\r", "")), " ")
		e := Event{Name: trace.Clip(name, 99), line: strings.Contains(d.Name, "ollama")}.with(data)
		stream += inFrames([]Event{e}, d.frame)[0].Raw
	}
	return stream
}

func linesOf(d *Dialect, text string) (lines []string) {
	stream, _ := replies[d]([]string{text[:3], text[3:]}, true)
	for _, e := range readEvents(d, strings.NewReader(stream)) {
		if e.Data != "" {
			lines = append(lines, cmp.Or(e.Name, "-")+" "+e.Data)
		}
	}
	return lines
}

func FuzzEvents(f *testing.F) {
	for i, d := range Dialects {
		for _, text := range []string{"<think>a</think>b", "Plain."} {
			f.Add(uint8(i), strings.Join(linesOf(d, text), "\n"), true)
		}
	}
	f.Fuzz(checkEvents)
}

func checkEvents(t *testing.T, dialect uint8, lines string, holds bool) {
	d := nthDialect(dialect)
	stream := streamOf(d, lines)
	events := readEvents(d, strings.NewReader(stream))
	events = events[:len(events)-1] // the end of the stream
	sound := !slices.ContainsFunc(events, func(e Event) bool {
		return e.Data != "" && e.Data != "[DONE]" && (!trace.ValidJSON(e.Data) || ambiguous(gjson.Parse(e.Data)))
	})
	was, _ := read(d, strings.NewReader(stream))
	edited := edit(d, strip, stream)
	now, _ := read(d, strings.NewReader(edited))
	if sound && fmt.Sprint(namesOf(now), value(now.Usage.Input), now.Error) !=
		fmt.Sprint(namesOf(was), value(was.Usage.Input), was.Error) {
		t.Fatalf("%s: the filter made\n%+v of\n%+v\n%q", d.Name, now, was, edited)
	}
	if !d.HasTools() {
		return
	}
	ask := func(join *Join, end func() []Event) (sent string) {
		var out []Event
		for _, e := range events {
			passed, _ := join.Event(e)
			out = append(out, passed...)
		}
		for _, e := range append(out, end()...) {
			sent += e.Raw
		}
		return sent
	}
	hold := Hold{Tool: func(string) bool { return holds }}
	join := d.NewJoin(hold)
	if sent := ask(join, join.Release); sound && sent != stream {
		t.Fatalf("%s: a reply that was released became\n%q from\n%q", d.Name, sent, stream)
	}
	join = d.NewJoin(hold)
	ask(join, join.Withdraw)
	ask(join, join.Withdraw)
	join.Close("No.")
}

func namesOf(r Reply) (names []string) {
	for _, call := range ToolCalls(r.Message) {
		names = append(names, call.Name)
	}
	return names
}

func FuzzBodies(f *testing.F) {
	for i, d := range Dialects {
		_, body := replies[d]([]string{"<think>a</think>b"}, true)
		f.Add(uint8(i), body)
	}
	f.Fuzz(checkBody)
}

func checkBody(t *testing.T, dialect uint8, body string) {
	d := nthDialect(dialect)
	ReadFailure(400, body)
	was, edited := d.ReadAnswer(body), d.NewEditor(strip).Body(body)
	var joined string
	if d.HasTools() {
		joined = d.JoinBodies([]string{body, body}, "No.")
	}
	if !trace.ValidJSON(body) || !gjson.Parse(body).IsObject() || ambiguous(gjson.Parse(body)) {
		return
	}
	now := d.ReadAnswer(edited)
	if !trace.ValidJSON(edited) || fmt.Sprint(ToolCalls(now.Message)) != fmt.Sprint(ToolCalls(was.Message)) {
		t.Fatalf("%s: the filter made %s", d.Name, edited)
	}
	if len(ToolCalls(was.Message)) > 0 && joined != "" &&
		(!trace.ValidJSON(joined) || len(ToolCalls(d.ReadAnswer(joined).Message)) > 0) {
		t.Fatalf("%s: the notice of a block is %s", d.Name, joined)
	}
}

// reshape replaces one value in a document with an odd one, or with another of its own. Changing bytes seldom does.
func reshape(random *rand.Rand, doc string) string {
	var (
		values []gjson.Result
		walk   func(_, value gjson.Result) bool
	)
	walk = func(_, value gjson.Result) bool {
		if values = append(values, value); value.Type == gjson.JSON {
			value.ForEach(walk)
		}
		return true
	}
	if !gjson.Parse(doc).IsObject() {
		return doc
	}
	if gjson.Parse(doc).ForEach(walk); values == nil {
		return doc
	}
	v := pick(random, values...)
	with := pick(random, "null", "{}", "[ ]", `""`, "-1", "7", "1e99", "true", `"text"`, "["+v.Raw+"]",
		"["+v.Raw+","+v.Raw+"]", pick(random, values...).Raw, pick(random, values...).Raw)
	return splice(doc, v.Index, v.Index+len(v.Raw), with).String()
}

func TestReshapedRequestsAndRepliesAreEditedSoundly(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 3))
	for _, path := range slices.Sorted(maps.Keys(requests)) {
		d := For(path)
		n := uint8(slices.Index(Dialects, d))
		_, body := replies[d]([]string{"<think>a</think>b"}, true)
		for range 150 {
			checkRequest(t, n, reshape(random, reshape(random, requests[path])), uint8(random.IntN(3)))
			checkBody(t, n, reshape(random, body))
			lines := linesOf(d, pick(random, "<think>a</think>b", "<think>a</think>", "x <th"))
			i, j := random.IntN(len(lines)), random.IntN(len(lines))
			name, data, _ := strings.Cut(lines[i], " ")
			if lines[i] = name + " " + reshape(random, data); random.IntN(3) == 0 {
				lines = slices.Delete(lines, j, j+1)
			}
			checkEvents(t, n, strings.Join(lines, "\n"), random.IntN(2) == 0)
		}
	}
}
