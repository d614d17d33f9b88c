// Package filter keeps a model's reasoning, and other text that was not meant for the reader, out of its replies.
//
// A reply passes three stages: markup, then in strict mode the opening and the
// lines. Each holds back only text that it cannot judge yet, and decides on the
// text alone, so the result never depends on how a stream was cut into chunks.
package filter

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"whet/internal/config"
	"whet/internal/trace"
)

// The causes of a hit.
const (
	CauseMarkup     = "reasoning_markup"
	CauseUntagged   = "untagged_reasoning"
	CauseMarker     = "runtime_marker"
	CauseTranscript = "made_up_transcript"
	CauseRepetition = "repetition"
	CausePattern    = "operator_pattern"
	CausePhrase     = "banned_phrase"
)

// DefaultNotice stands for a reply of which nothing is left.
const DefaultNotice = "[This reply was withheld by the output filter. Please ask again.]"

// Hit is one thing that the filter found.
type Hit struct {
	Cause string `json:"cause"`
	// Subject is the tag, marker or phrase, where there is one.
	Subject string `json:"subject,omitempty"`
	Sample  string `json:"sample"`
}

// Result is a filtered reply.
type Result struct {
	Text string `json:"text"`
	Hits []Hit  `json:"hits"`
	// Empty means that nothing of the reply was left.
	Empty bool `json:"empty,omitempty"`
}

// Filter is an agent's settings. Without a mode, it watches.
type Filter struct {
	config.AgentProxy
	// Agent and User, if known, are the names with which a made-up transcript would start its lines.
	Agent, User string
}

// New returns a filter with default settings.
func New(mode config.FilterMode) Filter { return Filter{AgentProxy: config.AgentProxy{Filter: mode}} }

// Edits reports whether the filter may change a reply.
func (f Filter) Edits() bool {
	return f.Filter == config.FilterStrip || f.Filter == config.FilterStrict
}

// Text filters a whole reply. Unlike a Stream, it can take back what precedes an orphan closing tag.
func (f Filter) Text(text string) Result {
	if isJSON(text) {
		return Result{Text: text, Hits: []Hit{}}
	}
	s := f.Stream()
	s.markup.whole = true
	kept := s.pass(text, true)
	if !f.Edits() {
		return Result{Text: text, Hits: s.Hits()}
	}
	return Result{Text: kept, Hits: s.Hits(), Empty: s.Empty()}
}

// Rescue returns what to deliver for a reply of which nothing is left.
func (f Filter) Rescue(original string) string {
	switch f.FilterEmpty {
	case config.EmptyOriginal:
		return original
	case config.EmptyNothing:
		return ""
	}
	return cmp.Or(f.FilterNotice, DefaultNotice)
}

// Stream filters one reply as it arrives.
type Stream struct {
	edits, strict bool

	markup  markup
	opening opening
	lines   lines
	hits    hits
	shown   bool // some text other than white space has passed
}

// Stream starts a reply.
func (f Filter) Stream() *Stream {
	s := &Stream{edits: f.Edits(), strict: f.Filter != config.FilterStrip}
	s.markup.hits, s.opening.hits, s.lines.hits = &s.hits, &s.hits, &s.hits
	s.lines.patterns, s.lines.phrases = f.FilterPatterns, f.BannedPhrases
	s.lines.agent, s.lines.user, s.opening.user = f.Agent, f.User, f.User
	if f.StartsInReasoning {
		s.markup.open(&impliedReasoning, "")
	}
	return s
}

// Next takes the next chunk, and returns the text that can now be delivered.
func (s *Stream) Next(chunk string) string {
	if kept := s.pass(chunk, false); s.edits {
		return kept
	}
	return chunk
}

// End returns what was held back and turns out to belong to the reply.
func (s *Stream) End() string {
	if kept := s.pass("", true); s.edits {
		return kept
	}
	return ""
}

func (s *Stream) pass(text string, last bool) string {
	text = s.markup.pass(text, last)
	if s.strict {
		text = s.lines.pass(s.opening.pass(text, last), last)
	}
	s.shown = s.shown || !blank(text)
	return text
}

// Hits returns what has been found so far.
func (s *Stream) Hits() []Hit { return append([]Hit{}, s.hits...) }

// Empty reports, after End, whether the filter left nothing of the reply.
func (s *Stream) Empty() bool { return s.edits && !s.shown && len(s.hits) > 0 }

const (
	sampleLength = 300
	maxHits      = 50
)

type hits []Hit

// add joins a run of equal hits, since some servers wrap every chunk in tags of its own.
func (h *hits) add(cause, subject, sample string) {
	if n := len(*h); n > 0 && (*h)[n-1].Cause == cause && (*h)[n-1].Subject == subject || n >= maxHits {
		return
	}
	*h = append(*h, Hit{cause, subject, strings.Clone(trace.Clip(strings.TrimSpace(sample), sampleLength))})
}

func blank(s string) bool { return strings.TrimLeft(s, spaces) == "" }

const spaces = " \t\r\n"

// verdict says whether text starts with something.
type verdict int

const (
	no    verdict = iota
	maybe         // the text ends before that is clear
	yes
)

// startsWith compares without regard to case, and returns the length of the match.
func startsWith(text, prefix string) (n int, v verdict) {
	for _, want := range prefix {
		if !utf8.FullRuneInString(text[n:]) {
			return 0, maybe
		}
		got, size := utf8.DecodeRuneInString(text[n:])
		if got != want && unicode.ToLower(got) != unicode.ToLower(want) && (got != '’' || want != '\'') {
			return 0, no
		}
		n += size
	}
	return n, yes
}

// startsWithAny returns the best verdict among prefixes, none of which may start with another.
func startsWithAny(text string, prefixes []string) (n int, best verdict) {
	for _, prefix := range prefixes {
		if text != "" && text[0]|prefix[0] < utf8.RuneSelf && text[0]|0x20 != prefix[0]|0x20 {
			continue // most differ at once
		}
		n, v := startsWith(text, prefix)
		if v == yes {
			return n, yes
		}
		best = max(best, v)
	}
	return 0, best
}

func isWordByte(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }
