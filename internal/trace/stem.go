package trace

import (
	"slices"
	"strings"
)

var commonWords = func() map[string]bool {
	set := map[string]bool{}
	for _, word := range strings.Fields(`a about after all also always am an and any are as at avoid be because been before but by can cannot could did do does don
		ever for from get give had has have he hello her here hi him his how i if in into is it its just know like ll m may me more much must my need never no not
		of on one only or our out over please re s she should so some t tell than thank thanks that the their them then there these they this those to under up us
		ve want was we were what when where which who why will with would yes you your`) {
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
			seen[word], keywords = true, append(keywords, word)
		}
	}
	return keywords
}

// IsStem reports whether c is knowledge that is given only when its topic comes up. The first line of its text is its description.
func (c Change) IsStem() bool { return c.Kind == ChangeKnowledge && c.Trigger.On == OnQuery }

// StemTrigger fires on a query that has two keywords of a stem's name and description, or one if there are few.
func StemTrigger(name, text string) Trigger {
	description, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	keywords := Keywords(name + " " + Clip(description, 300))
	t := Trigger{On: OnQuery, Words: slices.Clone(keywords), Need: 1}
	if len(keywords) > 3 {
		t.Need = 2
	}
	for _, word := range keywords {
		t.Words = append(t.Words, word+"s")
	}
	if len(keywords) == 0 { // a trigger without words would always fire
		t.Words = []string{name}
	}
	return t
}

// StemName makes a short name, fit for a file, from a topic.
func StemName(topic string) string {
	words := slices.DeleteFunc(Words(topic), func(word string) bool { return commonWords[word] })
	if len(words) == 0 {
		return "notes"
	}
	return strings.TrimSuffix(Clip(strings.Join(words[:min(len(words), 4)], "-"), 48), "…")
}
