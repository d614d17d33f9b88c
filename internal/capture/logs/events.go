package logs

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"
	"time"

	"whet/internal/trace"
)

var eventLog = Format{
	Name:   "events",
	Doc:    "structured text lines, KIND | text, after an optional time; a file is one conversation",
	detect: func(f *file) bool { return len(f.sample) == 0 && eventLines(f.head) },
	read:   readEvents,
}

var (
	eventLine = regexp.MustCompile(`^\s*(?:\[?(\d[-\d/.T:, +Z]{7,38}?)\]?\s*[-|]?\s+)?(?:\[[^\]|]{1,40}\]\s*)?` +
		`(?:(?:[\w.]+ - )?(?:DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL)(?::[\w.]*:|:? +(?:- )?))?` + // as a logger starts a line
		`([A-Z][A-Z0-9_.-]{1,39})\s*\|\s*(.*?)\s*$`)
	colours = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
)

// ParseEvent reads a line such as `NAV | moving down`, which may start with a time.
func ParseEvent(line string) (e trace.Event, ok bool) {
	e, _, ok = DateOrder("").event(line)
	return e, ok
}

// Uncoloured returns a line of a program's output as plain text.
func Uncoloured(line string) string { return toUTF8(colours.ReplaceAllString(line, "")) }

// event also returns the line's time as it is written.
func (o DateOrder) event(line string) (e trace.Event, written string, ok bool) {
	if !strings.Contains(line, "|") {
		return e, "", false
	}
	m := eventLine.FindStringSubmatch(Uncoloured(line))
	if m == nil {
		return e, "", false
	}
	e.Kind, e.Text = m[2], m[3]
	e.At, _ = o.parse(textValue(m[1])) // a time of day alone dates nothing
	return e, m[1], true
}

// eventLines reports whether enough of head is events. Programs print much else between them.
func eventLines(head string) bool {
	events, lines := 0, 0
	for line := range strings.Lines(head) {
		if _, ok := ParseEvent(line); ok {
			events++
		}
		if strings.TrimSpace(line) != "" {
			lines++
		}
	}
	return events > 0 && (events*3 >= lines || events >= 5 && events*20 >= lines)
}

// rotation matches what rotating and compressing add to a log's name.
var rotation = regexp.MustCompile(`(\.\d+|-\d{8,10}|\.\d{4}-\d\d-\d\d[\d_-]*)?(\.gz|\.zst)?$`)

// readEvents names each event by all the lines up to it, so a line that repeats is kept and a file that is read again adds nothing.
func readEvents(f *file) error {
	if f.scanner == nil {
		f.scanner = f.lines()
	}
	lines, agent := f.scanner, f.agent("")
	var last time.Time
	conversation, chain, _ := strings.Cut(f.mark.State, " ")
	for f.pace(f.ctx) {
		r := record{line: lines.line, offset: lines.offset}
		switch err := lines.readLine(); {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return stoppedAt(r.line, err)
		case lines.size == 0 || f.opts.follower != nil: // a last line without its end may still grow
			return nil
		}
		if lines.overLimit() {
			f.report.Records++
			f.damaged(r.line, tooLong)
			continue
		}
		line := strings.TrimSpace(strings.TrimPrefix(string(lines.buf), "\ufeff"))
		if line == "" {
			continue
		}
		f.report.Records++
		e, written, ok := f.opts.Dates.event(line)
		if !ok {
			f.ignore("unstructured line")
			continue
		}
		if e.At.IsZero() && numericDate.MatchString(written) {
			f.leftOut(r.line, "time", textValue(written), "write it like 2026-03-01T09:30:00Z, or give --dates dmy or --dates mdy")
		}
		f.markAt(r, conversation+" "+chain)
		last = cmp.Or(e.At, last)
		if conversation == "" {
			place := ""
			if last.IsZero() { // runs without times often open alike
				place = rotation.ReplaceAllString(f.path, "")
			}
			conversation = trace.HashID("conversation", agent, "events", place, line)
		}
		chain = trace.HashID(conversation, chain, line)
		e.ID = chain
		e.Agent = agent
		e.ConversationID = conversation
		e.At = cmp.Or(last, f.modified)
		e.Ord = int64(r.line)
		f.rows.Touch(trace.Conversation{ID: conversation, Agent: agent, Source: f.format.Name, StartedAt: e.At, Untimed: last.IsZero()})
		f.rows.Event(e)
	}
	return nil
}
