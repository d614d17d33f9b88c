package evolve

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A relationship's number and milestones are read back from its text, so that a person's edit of them counts.
var (
	standing   = regexp.MustCompile(`Standing ([+-]?\d+)(, from -10 to \+10)?\.\s*`)
	milestones = regexp.MustCompile(`(?m)^Milestones: (.*)$`)
	framing    = regexp.MustCompile(`(?m)^Status: \w+\.\s*|^Evidence, \d{4}-.*$`)
)

// prose drops the parts that Whet writes itself, which a model tends to copy from the state.
func prose(text string) string {
	for _, part := range []*regexp.Regexp{standing, milestones, framing} {
		text = part.ReplaceAllString(text, "")
	}
	return strings.TrimSpace(text)
}

// relationship returns the text that follows old after a shift.
func relationship(old, summary string, shift int, milestone string) string {
	if found := standing.FindStringSubmatch(old); found != nil {
		before, _ := strconv.Atoi(found[1]) // out of range, it is clamped below
		shift += max(-10, min(before, 10))
	}
	text := fmt.Sprintf("Standing %+d, from -10 to +10. %s", max(-10, min(shift, 10)), prose(summary))
	if found := milestones.FindStringSubmatch(old); found != nil && milestone != "" && !strings.Contains(found[1], milestone) {
		milestone = found[1] + "; " + milestone
	} else if found != nil {
		milestone = found[1]
	}
	if milestone != "" {
		text += "\nMilestones: " + milestone
	}
	return text
}
