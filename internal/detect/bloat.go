package detect

import (
	"fmt"
	"regexp"
	"strings"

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
