package detect

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"whet/internal/trace"
)

var staleDate = Detector{
	Name:       trace.KindStaleDate,
	Doc:        "The system prompt or injected context gives a date as today's that is not.",
	Thresholds: Thresholds{"days": 2},
	run:        findStaleDates,
}

var today = regexp.MustCompile(`(?i)^(?:today(?:['’]s date)?|current (?:date|time|date and time|datetime))(?: is)?[\s:=*"]+(?:\w+day,? )?` +
	`(\d{4}-\d\d-\d\d|\pL{3,9} \d{1,2},? \d{4}|\d{1,2} \pL{3,9} \d{4})`)

// statedDate returns the date that text gives as today's, and the words that do.
func statedDate(text string) (time.Time, string) {
	for _, opening := range []string{"Today", "today", "Current ", "current "} {
		for _, rest := range strings.Split(text, opening)[1:] {
			m := today.FindStringSubmatch(opening + rest[:min(len(rest), 80)])
			if m == nil {
				continue
			}
			for _, layout := range []string{time.DateOnly, "January 2 2006", "Jan 2 2006", "2 January 2006", "2 Jan 2006"} {
				if date, err := time.Parse(layout, strings.ReplaceAll(m[1], ",", "")); err == nil {
					return date, m[0]
				}
			}
		}
	}
	return time.Time{}, ""
}

func findStaleDates(in Input) []trace.Signal {
	if in.Conversation.Untimed {
		return nil
	}
	var signals []trace.Signal
	seen := map[string]bool{}
	for _, t := range ownTurns(in.Conversation) {
		context, _ := injected(t)
		date, said := statedDate(context)
		at := t.StartedAt
		if said == "" && len(t.Calls) > 0 { // a system prompt is written when its conversation starts
			date, said = statedDate(in.Prompts[t.Calls[0].System])
			at = in.Conversation.StartedAt
		}
		if said != "" && !seen[said] && at.Sub(date).Hours() > 24*(in.limits["days"]+1) {
			seen[said] = true
			signals = append(signals, named(onTurn(t, trace.KindStaleDate), "stale", "The prompt gives a stale date as today's",
				fmt.Sprintf("%q, on %s", said, at.Format(time.DateOnly))))
		}
	}
	return signals
}
