package trace

import (
	"slices"
	"strings"
)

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
