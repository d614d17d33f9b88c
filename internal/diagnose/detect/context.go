package detect

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"whet/internal/trace"
)

var contextBloat = Detector{
	Name:       trace.KindContextBloat,
	Doc:        "Context that was injected into a turn dwarfs the question.",
	Thresholds: Thresholds{"ratio": 50, "min_chars": 8000},
	run:        findBloat,
}

var contextBlock = regexp.MustCompile(`(?is)<(?:\w+[_-])?(?:context|documents?|memory|memories|retrieved|knowledge)\b[^>]*>.*</(?:\w+[_-])?(?:context|documents?|memory|memories|retrieved|knowledge)>` +
	`|^\W*(?:retrieved |relevant )?(?:context|documents)\W*:.*\n\W*(?:user )?(?:question|query)\W*:`)

// injected separates what the application put into a turn from the question.
func injected(t *trace.Turn) (context, question string) {
	context, question = t.Meta.Get("context"), t.QueryText
	for _, m := range t.Messages {
		if m.Role == trace.RoleSystem {
			context += "\n" + m.Text()
		}
	}
	if hasAny(question, "</", "uestion:", "uery:", "UESTION:") {
		if block := contextBlock.FindString(question); block != "" {
			context, question = context+"\n"+block, strings.Replace(question, block, "", 1)
		}
	}
	return strings.TrimSpace(context), strings.TrimSpace(question)
}

// refilled returns the lines of a system prompt that the one before lacks, if both open alike: that part is retrieved for each turn.
func refilled(before, prompt string) string {
	opening, _, _ := strings.Cut(before, "\n")
	if before == "" || before == prompt || !strings.HasPrefix(prompt, opening[:min(len(opening), 40)]) {
		return ""
	}
	known := map[string]bool{}
	for line := range strings.Lines(before) {
		known[line] = true
	}
	var added strings.Builder
	for line := range strings.Lines(prompt) {
		if !known[line] {
			added.WriteString(line)
		}
	}
	return added.String()
}

func findBloat(in Input) []trace.Signal {
	var (
		signals []trace.Signal
		prompt  string
	)
	for _, t := range ownTurns(in.Conversation) {
		context, question := injected(t)
		if len(t.Calls) > 0 {
			context, prompt = context+refilled(prompt, in.Prompts[t.Calls[0].System]), in.Prompts[t.Calls[0].System]
		}
		if question != "" && len(context) >= in.limits.count("min_chars") && float64(len(context)) > in.limits["ratio"]*float64(len(question)) {
			s := onTurn(t, trace.KindContextBloat)
			s.Detail.Wasted = int64(len(context) / 4)
			signals = append(signals, named(s, "bloat", "Injected context dwarfs the question",
				fmt.Sprintf("%s of context for: %s", trace.Count(len(context), "byte"), question)))
		}
	}
	return signals
}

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
