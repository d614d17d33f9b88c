package filter

import (
	"regexp"
	"slices"
	"strings"

	"whet/internal/config"
)

var (
	markerStarts = []string{"[OWNER", "[CRITICAL", "[SYSTEM", "[INTERNAL", "[RUNTIME", "[HEARTBEAT",
		"[DM", "[CHANNEL", "[GROUP", "[CRON", "[TOOL", "[NO_REPLY", "[Note from the operator"}
	marker = regexp.MustCompile(`^\[(?:(?:OWNER|CRITICAL|SYSTEM|INTERNAL|Internal (?:monologue|thoughts?)|RUNTIME` +
		`|HEARTBEAT|DM|CHANNEL|GROUP|CRON|TOOL|NO_REPLY)(?:[ :_][^\]]{0,300})?|Note from the operator)\]`)

	// lineStarts are the openings for which a line is held until it ends.
	lineStarts = []string{"user:", "human:", "assistant:", "[user]", "[human]", "[assistant]", "<|im_start|>", "### human:", "### user:",
		"the user ", "wait, the user", "hmm, the user"}
	userSpeaks = regexp.MustCompile(`(?i)^(?:(?:(?:### )?(?:user|human):|\[(?:user|human)\]:?)` +
		` *(?:\S+ +\S|\S*[?!'"]|(?:hi|hello|thanks|ok|yes|no)\b)|<\|im_start\|>user)`)
	ownPrefix = regexp.MustCompile(`(?i)^(?:assistant:|\[assistant\]:?) *`)
	aside     = regexp.MustCompile(`(?i)^(?:(?:wait|hmm), the user\b` +
		`|the user (?:is asking|asked|asks|wants|said)\b.*\b(?:I (?:should|need to|must)|let me [^k]))`)
)

// lines removes runtime markers, made-up transcripts, repeated lines and what the operator has banned.
type lines struct {
	hits        *hits
	patterns    []config.Regexp
	phrases     []string
	agent, user string

	code    code // as it was at the start of the line
	line    strings.Builder
	sent    int  // how much of the line has been passed on
	cleared bool // its start is none of lineStarts, and no repeat
	holding bool // the rest waits for the end of the line

	repeats  repeats
	previous string // the last line that was not blank
	dropped  bool   // the last such line was removed, and its blank lines go too
	dialogue bool   // the reply has announced an example conversation
	ended    bool   // the model has begun to speak for the user
}

func (l *lines) pass(text string, last bool) string {
	var out strings.Builder
	for piece := range strings.Lines(text) {
		l.line.WriteString(piece)
		if piece[len(piece)-1] == '\n' {
			out.WriteString(l.finish())
		}
	}
	if last {
		out.WriteString(l.finish())
	} else {
		out.WriteString(l.release())
	}
	return out.String()
}

// release returns the part of an unfinished line that nothing can change any more.
func (l *lines) release() string {
	line, from := l.line.String(), l.sent
	switch {
	case l.ended || l.holding:
	case l.code.fenced():
		l.sent = len(line)
	case len(l.patterns) > 0: // a pattern can match anywhere
	case l.cleared || l.clearStart(line):
		at, v := l.candidate(line, from)
		l.holding = v == yes
		if !blank(line[:at]) {
			l.sent = at
		}
	}
	return line[from:l.sent]
}

// clearStart reports whether the start of a line shows that it is no speaker's and no repeat.
func (l *lines) clearStart(line string) bool {
	_, v := l.speaker(line)
	l.cleared = v == no && !strings.HasPrefix(l.repeats.next, strings.TrimSpace(strings.ToValidUTF8(line, "")))
	return l.cleared
}

// speaker says whether a line has one of lineStarts, and returns it with a role in place of a known name.
func (l *lines) speaker(line string) (string, verdict) {
	_, best := startsWithAny(line, lineStarts)
	for _, known := range []struct{ name, role string }{{l.agent, "assistant:"}, {l.user, "user:"}} {
		if known.name == "" {
			continue
		}
		n, v := startsWith(line, known.name+":")
		if v == yes {
			return known.role + line[n:], yes
		}
		best = max(best, v)
	}
	return line, best
}

// candidate returns the first place, from the given one, at which a marker or a banned phrase may start.
func (l *lines) candidate(line string, from int) (at int, v verdict) {
	for at = from; at < len(line); at++ {
		if len(l.phrases) == 0 {
			n := strings.IndexByte(line[at:], '[')
			if n < 0 {
				return len(line), no
			}
			at += n
		}
		if line[at] == '[' {
			_, v = startsWithAny(line[at:], markerStarts)
			if v != no {
				return at, v
			}
		}
		for _, phrase := range l.phrases {
			_, v = startsWith(line[at:], phrase)
			if v != no && phrase != "" {
				return at, v
			}
		}
	}
	return at, no
}

// finish judges a whole line, and returns what is left to pass on.
func (l *lines) finish() string {
	line, sent := l.line.String(), l.sent
	l.line.Reset()
	l.sent, l.cleared, l.holding = 0, false, false
	defer l.code.feedAll(line)
	switch {
	case l.ended, l.dropped && blank(line):
		return ""
	case l.code.fenced():
		l.repeats = repeats{}
		return line[sent:]
	case blank(line):
		return line
	}
	kept := l.judge(line)
	l.dropped = blank(kept)
	if l.dropped {
		return ""
	}
	l.previous = strings.TrimSpace(line)
	return kept[sent:]
}

// judge returns what is left of a line that is neither blank nor code.
func (l *lines) judge(line string) string {
	if l.repeats.add(strings.TrimSpace(line)) {
		l.hits.add(CauseRepetition, "", line)
		return ""
	}
	said, v := l.speaker(line)
	if v != yes {
		return l.cut(line)
	}
	announced := strings.HasPrefix(l.previous, "#") || strings.HasSuffix(l.previous, ":") || strings.HasSuffix(l.previous, "**") || l.previous == "---"
	l.dialogue = l.dialogue || announced
	switch {
	case aside.MatchString(line):
		l.hits.add(CauseUntagged, "", line)
		return ""
	case l.dialogue:
	case userSpeaks.MatchString(said):
		l.hits.add(CauseTranscript, "", line)
		l.ended = true
		return ""
	case l.previous == "" && ownPrefix.MatchString(said):
		l.hits.add(CauseTranscript, "", line)
		line = ownPrefix.ReplaceAllString(said, "")
	}
	return l.cut(line)
}

// span is a stretch of a line to remove.
type span struct {
	start, end     int
	cause, subject string
}

// cut removes the spans of a line that are outside code, each with the spaces that would be left over.
func (l *lines) cut(line string) string {
	spans := l.spans(line)
	if len(spans) == 0 {
		return line
	}
	var out strings.Builder
	code, fed, done := l.code, 0, 0
	for _, s := range spans {
		code.feedAll(line[fed:s.start])
		fed = s.start
		if s.start < done || code.within(line[s.start]) {
			continue
		}
		l.hits.add(s.cause, s.subject, leadingUpTo(line, s.start))
		out.WriteString(line[done:s.start])
		done = s.end
		if kept := out.String(); kept == "" || strings.HasSuffix(kept, " ") {
			done = len(line) - len(strings.TrimLeft(line[done:], " ,"))
		}
	}
	return out.String() + line[done:]
}

// leadingUpTo returns the line from a word that starts a little before at, as a sample.
func leadingUpTo(line string, at int) string {
	const lead = 80
	return line[max(0, strings.LastIndexByte(line[:max(0, at-lead)], ' ')):]
}

// spans finds the markers, banned phrases and operator's patterns in a line, in order.
func (l *lines) spans(line string) (spans []span) {
	for at, _ := l.candidate(line, 0); at < len(line); at, _ = l.candidate(line, at+1) {
		if found := marker.FindString(line[at:]); found != "" && !strings.HasPrefix(line[at+len(found):], "(") { // not a link
			name := found[:1+strings.IndexAny(found[1:], " :]")]
			spans = append(spans, span{at, at + len(found), CauseMarker, name + " …]"})
		}
		for _, phrase := range l.phrases {
			if n, v := startsWith(line[at:], phrase); v == yes && n > 0 && !splitsWord(line, at) && !splitsWord(line, at+n) {
				spans = append(spans, span{at, at + n, CausePhrase, phrase})
			}
		}
	}
	for _, p := range l.patterns {
		if p.Regexp == nil {
			continue
		}
		for _, m := range p.FindAllStringIndex(strings.TrimRight(line, "\r\n"), -1) {
			if m[1] > m[0] {
				spans = append(spans, span{m[0], m[1], CausePattern, ""})
			}
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return a.start - b.start })
	return spans
}

func splitsWord(line string, at int) bool {
	return at > 0 && at < len(line) && isWordByte(line[at-1]) && isWordByte(line[at])
}
