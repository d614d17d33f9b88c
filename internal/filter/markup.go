package filter

import (
	"strings"
	"unicode/utf8"

	"whet/internal/trace"
)

// block is a kind of marked-up stretch that the reader should not see.
type block struct {
	opener  string
	closers []string // none: the opener stands alone
	then    *block   // what the closer opens, unless it is bareFinal
}

// Servers that drop harmony's special tokens leave the channels' names behind.
const (
	bareAnalysis = "analysis"
	bareFinal    = "assistantfinal"
)

var (
	closingTags    = []string{"</think>", "</thinking>", "</reasoning>", "</seed:think>"}
	harmonyClosers = []string{"<|channel|>final", bareFinal}
	harmonyEnds    = []string{"<|end|>", "<|return|>", "<|call|>"}

	finalHeader      = block{opener: "<|channel|>final", closers: []string{"<|message|>"}}
	bareHarmony      = block{opener: bareAnalysis, closers: harmonyClosers, then: &finalHeader}
	impliedReasoning = block{opener: "</think>", closers: append([]string{bareFinal}, closingTags...)}

	blocks = []*block{
		{opener: "<think>", closers: closingTags[:1]},
		{opener: "<thinking>", closers: closingTags[1:2]},
		{opener: "<reasoning>", closers: closingTags[2:3]},
		{opener: "<seed:think>", closers: closingTags[3:]},
		{opener: "<|channel|>analysis", closers: harmonyClosers, then: &finalHeader},
		{opener: "<|channel|>commentary", closers: harmonyClosers, then: &finalHeader},
		{opener: "<|start|>assistant"},
		&finalHeader,
	}
)

// markup removes reasoning that is marked as such.
type markup struct {
	hits  *hits
	whole bool // nothing has been delivered, so everything can be taken back

	pending string // undecided: the start of what may be a marker
	out     []byte
	code    code
	recent  string // the end of what was delivered, for a sample

	started   bool   // some text other than white space has passed
	lead      []byte // the white space before that
	skipSpace bool   // a block has just gone, and its white space goes too
	spaced    bool   // the last byte passed was white space
	harmony   bool   // one of its special tokens has come
	takenBack string // in a whole reply, the text that the last orphan tag disowned

	inside   *block
	hidden   []byte // the block so far, with its opener
	doubtful bool   // the opener may be an ordinary word, unless a closer follows
	literal  bool   // one such opener was never closed, so no later one is
}

func (m *markup) pass(text string, last bool) string {
	m.out = make([]byte, 0, len(m.pending)+len(text))
	m.scan(m.pending+text, last)
	for last && m.inside != nil {
		m.unclosed()
	}
	if last && !m.started {
		m.out = append(m.out, m.takenBack...)
		if len(*m.hits) == 0 {
			m.out = append(m.out, m.lead...)
		}
	}
	out := string(m.out)
	if !last {
		m.recent += out
		m.recent = m.recent[max(0, len(m.recent)-utf8.UTFMax*sampleLength):]
	}
	return out
}

func (m *markup) scan(s string, last bool) {
	for m.pending = ""; s != ""; {
		step := m.visible
		if m.inside != nil {
			step = m.hide
		}
		n := step(s, last)
		if n == undecided {
			m.pending = s
			return
		}
		s = s[n:]
	}
}

// undecided is what a step returns in place of the number of bytes that it took.
const undecided = -1

// visible is a step outside any block. It takes a marker, or the text up to where one could start.
func (m *markup) visible(s string, last bool) int {
	if (!m.started || m.skipSpace) && strings.IndexByte(spaces, s[0]) >= 0 {
		if !m.skipSpace {
			m.lead = append(m.lead, s[0])
		}
		return 1
	}
	if (s[0] == '<' || s[0] == 'a') && !m.code.within(s[0]) {
		switch n, v := m.marker(s); {
		case v == yes:
			return n
		case v == maybe && !last:
			return undecided
		}
	}
	n := 1
	for n < len(s) && s[n] != '<' && (s[n] != 'a' || !m.whole || !strings.HasPrefix(s[n:], bareFinal)) {
		n++
	}
	m.show(s[:n])
	return n
}

func (m *markup) show(s string) {
	if !m.started && !m.skipSpace {
		m.out = append(m.out, m.lead...)
	}
	m.code.feedAll(s)
	m.out = append(m.out, s...)
	m.started = true
	m.skipSpace = false
	m.spaced = blank(s[len(s)-1:])
}

// marker acts on the marker that s starts with, if any, and returns its length.
func (m *markup) marker(s string) (int, verdict) {
	if s[0] == 'a' {
		return m.bareMarker(s)
	}
	best := no
	for _, b := range blocks {
		n, v := startsWith(s, b.opener)
		best = max(best, v)
		if v != yes {
			continue
		}
		harmony := strings.HasPrefix(b.opener, "<|")
		doubtful := m.code.lineUsed && !harmony // as in: the <think> tag
		if doubtful && m.literal {
			return 0, no
		}
		if b == &finalHeader && m.whole && m.started && !m.harmony {
			m.orphan(b.opener)
		}
		m.open(b, s[:n])
		m.doubtful = doubtful
		m.harmony = m.harmony || harmony
		if b.closers == nil {
			m.close("")
		}
		return n, yes
	}
	n, v := startsWithAny(s, closingTags)
	if v == yes {
		m.orphan(s[:n])
		return n, yes
	}
	best = max(best, v)
	if m.harmony {
		n, v = startsWithAny(s, harmonyEnds)
		if v == yes {
			return n, yes
		}
	}
	return 0, max(best, v)
}

// bareMarker is marker for harmony's channel names without their special tokens.
func (m *markup) bareMarker(s string) (int, verdict) {
	if m.whole && strings.HasPrefix(s, bareFinal) && !strings.HasPrefix(s[len(bareFinal):], "ly") {
		if n := len(m.out); n == 0 || strings.IndexByte(` "'*`, m.out[n-1]) < 0 {
			m.orphan(bareFinal)
			return len(bareFinal), yes
		}
	}
	if m.started || m.literal {
		return 0, no
	}
	n, v := startsWithAny(s, []string{bareAnalysis, "assistantanalysis", "assistantcommentary"})
	switch {
	case v != yes:
		return 0, v
	case n == len(s):
		return 0, maybe
	case 'a' <= s[n] && s[n] <= 'z' || strings.IndexByte(" \t\r\n.,:;_-/=", s[n]) >= 0:
		return 0, no
	}
	m.open(&bareHarmony, s[:n])
	m.doubtful = n == len(bareAnalysis)
	return n, yes
}

// orphan deals with a closer that nothing opened: all before it was reasoning.
func (m *markup) orphan(tag string) {
	before := string(m.out)
	repeated := len(*m.hits) > 0
	m.hits.add(CauseMarkup, strings.ToLower(tag), trace.ClipStart(m.recent+before, sampleLength-len(tag)-1)+tag)
	if m.started && !m.whole {
		m.show(tag) // what was sent cannot be recalled, and the client may know the tag
		return
	}
	if repeated && m.started { // some models close once more after their answer
		m.takenBack = before
	}
	m.out = m.out[:0]
	m.code = code{}
	m.started = false
	m.skipSpace = true
}

func (m *markup) open(b *block, opener string) {
	m.inside = b
	m.hidden = append(m.hidden[:0], opener...)
	m.doubtful = false
}

// hide is a step inside a block. It takes the text up to and with the closer.
func (m *markup) hide(s string, last bool) int {
	for i := range len(s) {
		if s[i] != '<' && s[i] != 'a' {
			continue
		}
		switch n, v := startsWithAny(s[i:], m.inside.closers); {
		case v == no || v == maybe && last:
		case v == maybe && i == 0:
			return undecided
		default:
			m.hidden = append(m.hidden, s[:i+n]...)
			if v == yes {
				m.close(s[i : i+n])
			}
			return i + n
		}
	}
	m.hidden = append(m.hidden, s...)
	return len(s)
}

func (m *markup) close(closer string) {
	b := m.inside
	subject := b.opener
	if b == &bareHarmony {
		subject = bareFinal
	} else if strings.HasPrefix(subject, "<|") {
		subject = "<|channel|>"
	}
	if len(m.hidden) > 0 {
		m.hits.add(CauseMarkup, subject, string(m.hidden))
	}
	m.inside = nil
	m.skipSpace = !m.started || m.spaced
	if b.then != nil && strings.HasPrefix(closer, "<") {
		m.open(b.then, "")
	}
}

// unclosed ends a reply inside a block: the reasoning was cut off, or the opener was a mere word.
func (m *markup) unclosed() {
	text := string(m.hidden)
	if m.inside == &bareHarmony && m.doubtful {
		rest := text[len(bareAnalysis):]
		m.doubtful = !strings.Contains(rest, "assistantanalysis") && !anyOpener.MatchString(rest[:min(len(rest), openerWindow)])
	}
	if !m.doubtful {
		m.close("")
		return
	}
	m.inside, m.literal = nil, true
	m.scan(text, true)
}
