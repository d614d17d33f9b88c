package filter

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	// openerWindow is how much of a reply's first line says whether it opens like reasoning.
	openerWindow = 200
	// suspectWindow is how far a doubtful opening is followed for proof.
	suspectWindow = 1000
)

// Untagged reasoning comes before the answer, and talks about the request where an answer talks to the reader.
// Phrases alone prove little, since good answers also say "I need to" and "Wait,".
var (
	// firstWords lets most replies go after a few bytes.
	firstWords = []string{"ok", "alright", "hmm", "so ", "so,", "first,", "wait,", "the user", "the question", "the request", "the prompt",
		"the problem", "this question", "this request", "this prompt", "this is a", "this is the classic", "this sounds", "this seems",
		"user", "we need", "we are", "we have", "we must", "we should", "need to", "i need", "i should", "i must", "i'm being", "i'm asked",
		"i've been asked", "let me", "let's", "plan:", "draft", "thought", "thinking", "reasoning:", "analysis:",
		"嗯", "好的，", "首先", "用户", "ユーザー"}

	filler  = `(?:ok(?:ay)?|alright|hmm+|so|first|wait)[,.] (?:so,? )?`
	theUser = `(?:the )?user(?:'s (?:question|message|request|query)|:? "|` +
		` (?:just |has |is |also )?(?:ask(?:s|ed|ing)|want(?:s|ed)|sa(?:ys|id|ying)|request(?:s|ed|ing)` +
		`|wr(?:ites|ote)|sent|greet|question|mention|provided|gave))`

	sureOpener = regexp.MustCompile(`(?i)^(?:(?:` + filler + `)*` + theUser +
		`|(?:` + filler + `)+(?:the user\b|let(?:'s| me) (?:see|think|tackle|try to|figure)` +
		`|the (?:question|problem|scenario|riddle) (?:is|says|states|asks|involves)|I need to\b)` +
		`|(?:we|I) (?:need to|should|must) (?:respond|reply|answer|produce|comply|output|stay in character)\b` +
		`|we need to (?:summarize|rewrite|translate|explain|propose|parse|interpret|analyze|identify)\b` +
		`|we are asked: "|I(?:'m being|'ve been) asked to` +
		`|th(?:e|is) (?:(?:request|prompt) is asking|(?:question|problem) is asking me)|thinking process:` +
		`|(?:嗯|好的|首先)?，?用户(?:问|想|要|让|说|询问|提|现在)|ユーザー[はが].{0,60}(?:尋ね|質問して|求めて))`)
	anyOpener = regexp.MustCompile(`(?i)^(?:` + filler + `|(?:the )?user\b|(?:we|I) (?:need to|should|must|are (?:asked|given)|have a)\b` +
		`|need to\b|let(?:'s| me) ` +
		`|th(?:e|is) (?:question|request|prompt|problem) (?:is|asks|involves)` +
		`|this (?:is|sounds|seems) .{0,40}(?:classic|riddle|variation|puzzle|trick)` +
		`|(?:plan|draft(?: \d)?|thoughts?|thinking|reasoning|analysis):|嗯|好的，|首先)`)

	// proof is what a model says only to itself.
	proof = regexp.MustCompile(`(?im)\b` + theUser + `|\b(?:I|we) (?:should|need to|must|will|'ll) ` +
		`(?:respond|reply|mention|greet|stay in character|keep (?:it|the|my) )` +
		`|\blet me (?:think through (?:this|it)|start by recalling|read it carefully)|\bwe (?:should|must) (?:provide|produce|answer)\b` +
		`|\bhmm+\b|^(?:draft(?: \d)?|final (?:reply|response)):|\b(?:greet|tell|ask|answer|respond to|reply to) the user\b` +
		`|\blet's (?:craft|produce)\b|用户(?:问|想|要|可能)`)
)

// opening removes untagged reasoning from the start of a reply.
type opening struct {
	hits  *hits
	user  string
	state openingState
	held  strings.Builder
}

type openingState int

const (
	unjudged openingState = iota
	suspect               // it opens as reasoning and some answers do
	musing                // it is reasoning; where that ends shows only at the end
	answering
)

func (o *opening) pass(text string, last bool) string {
	if o.state == answering {
		return text
	}
	o.held.WriteString(text)
	all := o.held.String()
	o.judge(strings.TrimLeft(all, spaces), last)
	switch {
	case o.state == answering:
		o.held.Reset()
		return all
	case !last:
		return ""
	}
	at := answerStart(all)
	o.hits.add(CauseUntagged, "", all[:at])
	o.state = answering
	return all[at:]
}

func (o *opening) judge(text string, last bool) {
	if o.state == unjudged {
		first, _, ended := strings.Cut(text[:min(len(text), openerWindow)], "\n")
		_, v := startsWithAny(text, firstWords)
		if n, named := startsWith(text, o.user+" "); o.user != "" && named != no {
			v = max(v, named)
			if named == yes && n <= len(first) {
				first = "the user " + first[n:]
			}
		}
		switch {
		case v == no:
			o.state = answering
		case !ended && len(text) < openerWindow && !last:
		case sureOpener.MatchString(plain(first)):
			o.state = musing
		case anyOpener.MatchString(plain(first)):
			o.state = suspect
		default:
			o.state = answering
		}
	}
	if o.state == suspect && (last || len(text) >= suspectWindow) {
		prose, _, _ := strings.Cut(text[:min(len(text), suspectWindow)], "```")
		o.state = answering
		if proof.MatchString(plain(prose)) {
			o.state = musing
		}
	}
}

// plain straightens apostrophes, so that the patterns need one spelling.
func plain(s string) string { return strings.ReplaceAll(s, "’", "'") }

var (
	selfTalk = regexp.MustCompile(`(?i)\b(?:the user|user (?:asks|wants|said|says)|let me (?:[^k]|keep)|let's (?:craft|produce|write|draft|answer)` +
		`|wait\b|hmm|maybe|perhaps|probably` +
		`|I (?:should|need|must|think|recall|remember|can|could|might|guess|will|have to|don't)|I'(?:ll|m)` +
		`|we (?:need|should|must|can|could)|we'll|make sure|that's it)` +
		`|^(?:ok(?:ay)?|alright|so|but|also|actually|alternatively|now|then|yes|yeah|thus|need to|should|provide|check)\b` +
		`|^(?:plan|draft(?: \d)?|thoughts?|thinking|reasoning|analysis):|用户|我需要|我应该`)
	answerLabel = regexp.MustCompile(`(?im)^\**(?:final (?:reply|response)|reply|response):\**\s*`)
	sentenceEnd = regexp.MustCompile(`[.!?]["”]? +|。`)
)

// answerStart finds where reasoning gives way to the answer: the cut that has
// the most self-talk before it and the most formatted or translated text after it.
func answerStart(text string) int {
	for _, tag := range closingTags { // a stream leaves an orphan tag in place
		if at := strings.Index(text, "\n"+tag); at >= 0 {
			return len(text) - len(strings.TrimLeft(text[at+1+len(tag):], spaces))
		}
	}
	prose := text
	for _, fence := range []string{"```", "~~~"} { // code is never touched, so the cut comes before it
		if at := strings.Index(prose, fence); at >= 0 {
			prose = prose[:at]
		}
	}
	if labels := answerLabel.FindAllStringIndex(prose, -1); labels != nil {
		return labels[len(labels)-1][1]
	}
	units := strings.SplitAfter(prose, "\n")
	if !strings.Contains(strings.TrimSpace(prose), "\n") {
		units = sentences(prose)
	}
	return bestCut(units, !foreign(prose[:min(len(prose), 12)]))
}

// bestCut returns the offset at which the running weight of lines or sentences peaks. The first of them is reasoning.
func bestCut(units []string, english bool) int {
	var cut, at, sum, best int
	for _, unit := range units {
		at += len(unit)
		switch line := strings.TrimSpace(unit); {
		case line == "":
			if cut == at-len(unit) {
				cut = at
			}
		case best == 0:
			sum, best, cut = 1, 1, at
		default:
			sum += weigh(plain(line), english)
			if sum > best {
				best, cut = sum, at
			}
		}
	}
	return cut
}

// weigh is positive for a line that reads like reasoning.
func weigh(line string, english bool) int {
	switch {
	case english && foreign(line):
		return -2
	case strings.Contains(line, "**") || line[0] == '#' || line[0] == '|':
		return -3
	case selfTalk.MatchString(line):
		return 3
	case strings.Contains(line, " you"):
		return -1
	}
	return 0
}

// foreign reports whether most of s is in a script other than Latin.
func foreign(s string) bool {
	other := 0
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			other++
		}
	}
	return 3*other > 2*len(s)
}

func sentences(text string) (all []string) {
	start := 0
	for _, end := range sentenceEnd.FindAllStringIndex(text, -1) {
		all = append(all, text[start:end[1]])
		start = end[1]
	}
	return append(all, text[start:])
}
