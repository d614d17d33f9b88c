package detect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"whet/internal/config"
	"whet/internal/trace"
)

var replyLength = Detector{
	Name:       trace.KindReplyLength,
	Doc:        "A reply is empty, nears its platform's limit, is far longer than this agent's others, or is far shorter and says nothing.",
	Thresholds: Thresholds{"ratio": 6, "max_chars": 0, "min_chars": 0},
	run:        findOddLengths,
}

var (
	asksForMuch   = regexp.MustCompile(`(?i)\b(detail|everything|all|full|list|write|explain|essay|story|step|summar|describe|compare|plan|review|report)`)
	asksForLittle = regexp.MustCompile(`(?i)^(is|are|do|does|did|can|will|was|has|have|should|how (many|much)|when|who|which)\b|\b(brief|short|one word|yes or no|only|just)\b`)
)

var fillers = wordSet("ok okay k hm hmm um uh ah oh well sure yeah right sorry certainly alright fine")

// saysNothing tells a stub of a reply from a short answer, such as a name or a number.
func saysNothing(text string) bool {
	return !slices.ContainsFunc(trace.Words(text), func(word string) bool { return word == "no" || !stopWords[word] && !fillers[word] })
}

// owedText reports whether a reply without text leaves a question unanswered. It does not after tool calls, beside an
// image, where the log lacks the reply or has only its reasoning so far, or at the token limit, which is another detector's.
func owedText(r reply) bool {
	unfinished := r.FinishReason == "" && r.Message.Has(trace.PartReasoning)
	return len(r.turn.Calls) == 1 && r.turn.QueryText != "" && !r.Reply.IsZero() && !r.Message.Has(trace.PartOther) && !unfinished && !hitLimit(r.Call)
}

func findOddLengths(in Input) []trace.Signal {
	var signals []trace.Signal
	usual, ratio := in.Profile.Length, in.limits["ratio"]
	for _, r := range replies(in.Conversation) {
		s, size := onCall(r.Call, trace.KindReplyLength, trace.Warning), utf8.RuneCountInString(r.text)
		platform := cmp.Or(in.Settings.Platform, config.Platform(strings.ToLower(r.turn.Meta.Get("platform"))))
		limit, talk := cmp.Or(in.limits.count("max_chars"), platform.Limit()*95/100), len(r.turn.Calls) == 1 && usual.Median > 0
		evidence := fmt.Sprintf("%s: %s", trace.Count(size, "character"), trace.Clip(r.text, 200))
		switch query := r.turn.QueryText; {
		case size == 0:
			if owedText(r) {
				signals = append(signals, named(s, "empty", "Replies are empty", "No text in answer to: "+trace.Clip(query, 200)))
			}
		case limit > 0 && size > limit:
			s.Detail.Subject = trace.Number(limit)
			signals = append(signals, named(s, "over_limit", "Replies are too long for where they are posted", evidence))
		case talk && float64(size) > ratio*usual.Median && float64(size) > 2*usual.High && size > 600 &&
			size > 3*len(query) && !strings.Contains(r.text, "```") && !asksForMuch.MatchString(query):
			s.Detail.Subject = trace.Number(int(usual.High))
			signals = append(signals, named(s, "too_long", "Replies are far longer than this agent's usual", evidence))
		case size < in.limits.count("min_chars"),
			talk && float64(size)*ratio < usual.Median && float64(size)*2 < usual.Low && saysNothing(r.text) &&
				!asksForLittle.MatchString(query) && !smallTalk.MatchString(plain(query)) &&
				!in.Profile.asked.quotes(r.text):
			signals = append(signals, named(s, "too_short", "Replies are far shorter than this agent's usual", evidence))
		}
	}
	return signals
}
