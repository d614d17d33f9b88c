package detect

import (
	"strings"

	"whet/internal/trace"
)

var repeatedRequest = Detector{
	Name:       trace.KindRepeatedRequest,
	Doc:        "A user asks for the same thing again after the agent has answered.",
	Thresholds: Thresholds{"similarity": 0.85, "words": 5},
	run:        findRepeatedRequests,
}

// scheduled is how often one message must come before it is taken for a loop's own prompt.
const scheduled = 5

func findRepeatedRequests(in Input) []trace.Signal {
	var signals []trace.Signal
	all, times := replies(in.Conversation), map[string]int{}
	for _, r := range all {
		times[r.turn.QueryText]++
	}
	for i := 1; i < len(all); i++ {
		before, t := all[i-1], all[i].turn
		if t.User != before.turn.User || before.text == "" || times[t.QueryText] >= scheduled || len(t.QueryText) > 1000 {
			continue
		}
		words := trace.Words(typed(t))
		if len(words) >= in.limits.count("words") && !smallTalk.MatchString(plain(t.QueryText)) && t.QueryText == prose(t.QueryText) &&
			similarity(contentWords(words), contentWords(trace.Words(typed(before.turn)))) >= in.limits["similarity"] {
			s := onTurn(t, trace.KindRepeatedRequest)
			s.CallID = before.ID
			signals = append(signals, named(s, "repeated", "Users have to repeat their requests", t.QueryText))
		}
	}
	return signals
}

// similarity is the share of words that two lists have in common. Another number makes another request.
func similarity(a, b []string) float64 {
	in := map[string]int{}
	for bit, words := range [][]string{a, b} {
		for _, word := range words {
			in[word] |= 1 << bit
		}
	}
	shared := 0
	for word, bits := range in {
		switch {
		case bits == 3:
			shared++
		case strings.ContainsAny(word, "0123456789"):
			return 0
		case word == "again" || word == "said" || word == "asked":
			delete(in, word)
		}
	}
	return float64(shared) / float64(max(len(in), 2))
}
