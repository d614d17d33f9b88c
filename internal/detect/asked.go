package detect

import (
	"regexp"
	"slices"
	"strings"

	"whet/internal/trace"
)

// asked is the wording that an agent's identity and changes ask for. Using it is obedience, and no signal.
type asked struct {
	// text is the instructions without what they forbid, as plain words.
	text string
	// forms match the scripts that they give, whatever stands in the placeholders.
	forms []*regexp.Regexp
	// quoted is each script, as plain words.
	quoted []string
}

const (
	// quotation is in double quotes, in backticks, or in single quotes that are no apostrophes.
	quotation = `["“][^"”\n]+["”]|` + "`[^`\n]+`" + `|\B['‘](?:[^'’\n]|\b['’]\b)+['’]\B`
	speech    = `say|ask|use|write|reply|answer|respond|end|begin|start|open|close|sign|greet|tell`
	// maxForms bounds the work on a prompt that is full of examples.
	maxForms = 200
)

var (
	// clauseMark finds where an instruction turns. Its groups are a quotation, what condemns that quotation,
	// what starts a prohibition, and what ends one.
	clauseMark = regexp.MustCompile(`(?i)(` + quotation + `)` +
		`( (?:(?:is|are) (?:banned|forbidden|not|over)|(?:must|should) (?:not|never)))?` +
		`|(\b(?:never|not|no|avoid|stop|omit|drop|refrain|leave out|instead of|rather than|banned|forbidden` +
		`|(?:been|keep) (?:saying|writing|using))\b|n['’]t\b)` +
		`|([.!?](?:\s|$)|;|\n\s*\n|\b(?:without|until|unless|before|except|but|instead|always)\b` +
		`|, (?:` + speech + `)\b)`)
	quotations = regexp.MustCompile(quotation)
	// script is what follows a lead-in such as "Ask in this form:", on its line or on the next.
	script      = regexp.MustCompile(`(?i)\b(?:` + speech + `|form|format|template)\b[^.:\n]{0,80}:\s+([^\n]+)`)
	placeholder = regexp.MustCompile(`\{+[^{}\n]*\}+|<[^<>\n]*>|\[[^\[\]\n]*\]|\$[A-Za-z_]\w*|%[sd]|_{3,}|…|\.{3}` +
		`|\b(?:[A-Z][A-Z_]{3,}|[XYN])\b`)
	sentenceBreak = regexp.MustCompile(`[.!?]\s+|[。！？]`)
)

// add reads one more instruction.
func (a *asked) add(instruction string) {
	text := withoutProhibitions(script.ReplaceAllStringFunc(instruction, inQuotes))
	a.text += plain(text)
	for _, s := range quotations.FindAllString(text, -1) {
		a.quoted = append(a.quoted, plain(s))
		for _, sentence := range sentenceBreak.Split(placeholder.ReplaceAllString(s, "\x00"), -1) {
			if form := formFor(strings.Split(sentence, "\x00")); form != nil && len(a.forms) < maxForms {
				a.forms = append(a.forms, form)
			}
		}
	}
}

// inQuotes puts what follows a lead-in in quotes, unless it has some, or is itself a prohibition.
func inQuotes(match string) string {
	words := script.FindStringSubmatch(match)[1]
	m := clauseMark.FindStringSubmatchIndex(words)
	if quotations.MatchString(words) || m != nil && m[6] >= 0 && m[6] <= len("do ") {
		return match
	}
	return strings.TrimSuffix(match, words) + `"` + words + `"`
}

// withoutProhibitions cuts each clause that forbids, so that a phrase is not taken as wanted for being quoted.
// A prohibition runs on into a list below it.
func withoutProhibitions(text string) string {
	var kept strings.Builder
	from, forbidding := 0, false
	for _, m := range clauseMark.FindAllStringSubmatchIndex(text, -1) {
		quoted, condemned, starts, ends := m[2] >= 0, m[4] >= 0, m[6] >= 0, m[8] >= 0
		closed := quoted && endsSentence.MatchString(text[m[3]-min(4, m[3]-m[2]):min(len(text), m[3]+2)])
		switch {
		case !forbidding && (starts || condemned):
			kept.WriteString(text[from:m[0]] + ".\n")
			forbidding = true
		case forbidding && ends:
			from, forbidding = m[0], false
		case forbidding && closed:
			from, forbidding = m[1], false
		}
	}
	if !forbidding {
		kept.WriteString(text[from:])
	}
	return kept.String()
}

// endsSentence matches a full stop inside a closing quote, where another sentence follows.
var endsSentence = regexp.MustCompile(`[.!?]["”'’] [A-Z]$`)

// formFor matches a sentence's fixed parts with anything between them. It is nil where too little is fixed.
func formFor(parts []string) *regexp.Regexp {
	const gap, filled, rest = `[^\pL\p{Nd}]*`, `[^\n]{0,200}?`, `[^.!?\n]*`
	var fixed []string
	count, first, last := 0, 0, 0
	for i, part := range parts {
		if words := wordOf.FindAllString(part, -1); len(words) > 0 {
			if count == 0 {
				first = i
			}
			fixed, count, last = append(fixed, strings.Join(words, gap)), count+len(trace.Words(part)), i
		}
	}
	if count < 2 {
		return nil
	}
	expression := strings.Join(fixed, filled)
	if first > 0 {
		expression = rest + expression
	}
	if last < len(parts)-1 {
		expression += rest
	}
	form, _ := regexp.Compile("(?i)" + expression) // one that is too large excuses nothing
	return form
}

// cut returns a reply without the scripts that it follows.
func (a asked) cut(reply string) string {
	for _, form := range a.forms {
		reply = form.ReplaceAllString(reply, ".")
	}
	return reply
}

// quotes reports whether a whole reply is a script, however short.
func (a asked) quotes(reply string) bool { return slices.Contains(a.quoted, plain(reply)) }

// unasked keeps the signals that a detector of wording still finds once the scripts are cut from the replies.
func unasked(in Input, d *Detector, found []trace.Signal) []trace.Signal {
	if len(found) == 0 || len(in.Profile.asked.forms) == 0 {
		return found
	}
	c := *in.Conversation
	c.Turns, in.Conversation = slices.Clone(c.Turns), &c
	for i := range c.Turns {
		c.Turns[i].Calls = slices.Clone(c.Turns[i].Calls)
	}
	for _, call := range calls(&c) {
		if !slices.ContainsFunc(found, func(s trace.Signal) bool { return s.CallID == call.ID }) {
			continue
		}
		call.Message.Parts = slices.Clone(call.Message.Parts)
		for i, part := range call.Message.Parts {
			if part.Type == trace.PartText {
				call.Message.Parts[i].Text = in.Profile.asked.cut(part.Text)
			}
		}
	}
	still := d.run(in)
	return slices.DeleteFunc(found, func(s trace.Signal) bool {
		same := func(o trace.Signal) bool { return o.CallID == s.CallID && o.Detail.Cause == s.Detail.Cause }
		return !slices.Contains(in.Profile.Opposed, s.Detail.Cause) && !slices.ContainsFunc(still, same)
	})
}
