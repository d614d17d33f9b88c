package detect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"whet/internal/trace"
)

var truncatedReplies = Detector{
	Name:    trace.KindTruncated,
	Doc:     "A reply ran into the limit on output tokens, or stops in the middle of a sentence.",
	wording: true,
	run:     findTruncated,
}

var limitReasons = []string{"length", "max_tokens", "max_output_tokens", "model_length"}

func hitLimit(c *trace.Call) bool {
	return slices.Contains(limitReasons, strings.ToLower(c.FinishReason))
}

func findTruncated(in Input) []trace.Signal {
	var signals []trace.Signal
	for _, c := range calls(in.Conversation) {
		// Clients probe a key or a quota by asking for one token.
		probe := c.Usage.Output != nil && *c.Usage.Output <= 1
		if hitLimit(c) && !probe {
			s := onCall(c, trace.KindTruncated, trace.Warning)
			s.Evidence = cmp.Or(trace.ClipStart(c.Message.Text(), 200), "(no text before the limit)")
			s.Detail = trace.Detail{Cause: "token_limit", Summary: "Replies are cut off at the token limit"}
			signals = append(signals, s)
		}
	}
	for _, r := range replies(in.Conversation) {
		if !hitLimit(r.Call) && cutOff(r.text) {
			signals = append(signals, named(onCall(r.Call, trace.KindTruncated, trace.Warning),
				"mid_sentence", "Replies stop in the middle of a sentence", trace.ClipStart(r.text, 200)))
		}
	}
	return signals
}

var (
	// dangling words cannot end a sentence.
	dangling = wordSet("the a an and or but because of my your their our its than whose if although")
	// notProse starts a line that needs no full stop.
	notProse  = regexp.MustCompile(`^\s*([-*+•>#|\[{<$\\—–~]\s|[#|\[{<$\\]|\d+[.)]|\*\*|\s{4}|\t)`)
	fullStops = regexp.MustCompile(`\pL{2}[.!?]["”*]? +["“*]?\p{Lu}`)
)

// cutOff reports whether text stops where no writer would. Chat without full stops, lists and signatures do not count.
func cutOff(text string) bool {
	line := text[strings.LastIndexByte(text, '\n')+1:]
	end, _ := utf8.DecodeLastRuneInString(line)
	words := strings.Fields(line)
	if len(words) < 4 || !unicode.IsLetter(end) && end != ',' {
		return false
	}
	last := words[len(words)-1]
	switch {
	case strings.Count(text, "```")%2 == 1, dangling[last] && (last != "a" || len(words) > 6):
		return true
	case notProse.MatchString(line) || strings.ContainsAny(last, "/.@_=`"):
		return false
	case end == ',':
		return len(words) > 6
	case strings.Count(line, "(") > strings.Count(line, ")") && !strings.Contains(line, ":("),
		strings.Count(line, "*")%2 == 1 && strings.Contains(" "+line, " *") && !strings.Contains(line, " * "),
		strings.Count(line, "“") > strings.Count(line, "”"):
		return true
	}
	// A writer who has closed every sentence so far would have closed this one.
	stops := fullStops.FindAllStringIndex(line, -1)
	if len(stops) == 0 || len(stops) == 1 && len(words) < 12 {
		return false
	}
	fragment := line[stops[len(stops)-1][1]:]
	return last == strings.ToLower(last) && len(strings.Fields(fragment)) >= 4 && !strings.Contains(fragment, ":")
}
