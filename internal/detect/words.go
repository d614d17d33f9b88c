package detect

import (
	"regexp"
	"slices"
	"strings"

	"whet/internal/trace"
)

func wordSet(words string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		all[word] = true
	}
	return all
}

var stopWords = wordSet(`a an the and or but if of to in on at by for with from as is are was were be been am do does did have has had i you he she it we they
	me my your our their its this that these those there here what which who how when so not no s t ll d m re ve will would can could please any`)

func contentWords(words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(w string) bool { return stopWords[w] })
}

// plain reduces text to its words, with a space on both sides of each, so that strings.Contains matches whole words.
func plain(text string) string { return " " + strings.Join(trace.Words(text), " ") + " " }

// says reports whether text, which is plain, has a phrase.
func says(text, phrase string) bool {
	wanted := plain(phrase)
	if !strings.ContainsFunc(wanted, func(r rune) bool { return r < 0x2E80 && r != ' ' }) { // a script without spaces
		wanted = strings.TrimSpace(wanted)
	}
	return strings.TrimSpace(wanted) != "" && strings.Contains(text, wanted)
}

func hasAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

var (
	fenced = regexp.MustCompile("(?s)```.*?(```|$)|`[^`\n]*`")
	// attached matches what a client wraps around the user's own words.
	attached = regexp.MustCompile(`(?s)<(system-reminder|ide_\w+|command-\w+|local-command-\w+|bash-\w+|environment_context|task-notification)>.*?</[\w-]+>`)
)

// prose returns text without its code.
func prose(text string) string {
	if !strings.Contains(text, "`") {
		return text
	}
	return fenced.ReplaceAllString(text, " ")
}

// typed returns what the user wrote in a turn, without code and the client's attachments.
func typed(t *trace.Turn) string {
	text := t.QueryText
	if strings.Contains(text, "</") {
		text = attached.ReplaceAllString(text, " ")
	}
	return strings.TrimSpace(strings.ReplaceAll(prose(text), "’", "'"))
}

func sentences(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(".!?\n。！？", r) })
}

// sentenceWith returns the first sentence of text that has a phrase, or else text.
func sentenceWith(text, phrase string) string {
	for _, sentence := range sentences(text) {
		if says(plain(sentence), phrase) {
			return strings.TrimSpace(sentence)
		}
	}
	return text
}

var wordOf = regexp.MustCompile(`[\pL\p{Nd}]+`)

// asWritten returns a plain phrase with the capitals and punctuation that it has in text.
func asWritten(text, phrase string) string {
	want, at := strings.Fields(phrase), wordOf.FindAllStringIndex(text, -1)
	for i := 0; len(want) > 0 && i+len(want) <= len(at); i++ {
		span := at[i : i+len(want)]
		if slices.EqualFunc(span, want, func(w []int, word string) bool { return strings.EqualFold(text[w[0]:w[1]], word) }) {
			return trace.OneLine(text[span[0][0]:span[len(span)-1][1]])
		}
	}
	return phrase
}

var smallTalk = regexp.MustCompile(`^ (hi|hello|hey|good \w+|thanks?|ok(ay)?|yes|no|great|bye|goodbye|perfect|sure)( \w+){0,6} $`)
