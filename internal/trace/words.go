package trace

import (
	"strings"
	"unicode"
)

// Words returns the runs of letters and digits in text, in lower case.
func Words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

var commonWords = func() map[string]bool {
	set := map[string]bool{}
	for _, word := range strings.Fields(`
		a about after all also always am an and any are as at avoid be because been before but by can cannot could did do does
		don ever for from get give had has have he hello her here hi him his how i if in into is it its just know like ll m may
		me more much must my need never no not of on one only or our out over please re s she should so some t tell than thank
		thanks that the their them then there these they this those to under up us ve want was we were what when where which who
		why will with would yes you your`) {
		set[word] = true
	}
	return set
}()

// Keywords returns the distinct words of text that say what it is about, in order and without a plural's s.
func Keywords(text string) []string {
	var keywords []string
	seen := map[string]bool{}
	for _, word := range Words(text) {
		if commonWords[word] {
			continue
		}
		if len(word) > 3 && !strings.HasSuffix(word, "ss") {
			word = strings.TrimSuffix(word, "s")
		}
		if !seen[word] {
			seen[word] = true
			keywords = append(keywords, word)
		}
	}
	return keywords
}
