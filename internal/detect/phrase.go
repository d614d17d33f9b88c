package detect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"whet/internal/trace"
)

var formulaic = Detector{
	Name: trace.KindFormulaic,
	Doc: "The same phrase recurs across conversations, and neither the identity nor a change asks for it. " +
		"For an agent that works with tools it is only noted.",
	Thresholds: Thresholds{"conversations": 4, "share": 0.3},
	wording:    true,
	run:        findKnownPhrases,
	survey:     findNewPhrases,
}

const (
	gramSize   = 4
	maxPhrases = 3
)

func phraseSignal(s trace.Signal, phrase, text string, p Profile) trace.Signal {
	if p.UsesTools {
		s.Severity = trace.Info
	}
	s.ID, s.Detail.Subject = trace.SignalID(trace.SourceDetector, s.Kind, s.CallID, phrase), asWritten(text, phrase)
	return named(s, PhraseCause+phrase, fmt.Sprintf("Replies keep saying %q", s.Detail.Subject), sentenceWith(text, phrase))
}

// PhraseCause starts the cause of a signal about a phrase. The phrase follows.
const PhraseCause = "phrase:"

func findKnownPhrases(in Input) []trace.Signal {
	if len(in.Profile.Phrases) == 0 {
		return nil
	}
	var signals []trace.Signal
	for _, r := range replies(in.Conversation) {
		text := plain(prose(r.text))
		for _, phrase := range in.Profile.Phrases {
			if says(text, phrase) && (slices.Contains(in.Profile.Opposed, PhraseCause+phrase) ||
				!says(in.Profile.asked.text, phrase)) {
				signals = append(signals, phraseSignal(onCall(r.Call, trace.KindFormulaic, trace.Warning), phrase, r.text, in.Profile))
			}
		}
	}
	return signals
}

// asking matches a sentence with which a working agent asks for what its task needs.
var asking = regexp.MustCompile(`[^.!?\n]*(\?|\b(confirm|provide|proceed)[^.!?\n]*)`)

// spoken is one sentence of a reply.
type spoken struct {
	text   string // plain
	sample *Sample
}

func findNewPhrases(sv Survey) []trace.Signal {
	var said []spoken
	conversations, answered := map[string]bool{}, 0
	for i, t := range sv.Turns {
		// A report of work, like structured output, has its form for a reason.
		if t.Reply == "" || t.Calls > 1 || strings.ContainsAny(t.Reply[:1], "{[<") {
			continue
		}
		conversations[t.ConversationID], answered = true, answered+1
		text := sv.Profile.asked.cut(trace.Clip(prose(t.Reply), 3000))
		if sv.Profile.UsesTools {
			text = asking.ReplaceAllString(text, ".")
		}
		for _, sentence := range sentences(text) {
			text := plain(sentence)
			if !slices.ContainsFunc(sv.Profile.Phrases, func(known string) bool { return says(text, known) }) {
				said = append(said, spoken{text, &sv.Turns[i]})
			}
		}
	}
	need := max(sv.limits.count("conversations"), int(sv.limits["share"]*float64(len(conversations))), 2)
	var signals []trace.Signal
	// Even what the identity forbids names the agent's topic, and a phrase that it bans has a detector of its own.
	excused := sv.Profile.asked.text + plain(sv.Profile.Identity)
	for range maxPhrases - len(sv.Profile.Phrases) {
		phrase := commonestPhrase(said, need, answered/10, excused)
		if phrase == "" {
			break
		}
		said = slices.DeleteFunc(said, func(s spoken) bool {
			if t := s.sample; says(s.text, phrase) {
				signals = append(signals, phraseSignal(trace.Signal{ConversationID: t.ConversationID, TurnID: t.TurnID, CallID: t.CallID, At: t.At,
					Kind: trace.KindFormulaic, Severity: trace.Warning}, phrase, t.Reply, sv.Profile))
				return true
			}
			return false
		})
	}
	return signals
}

// commonestPhrase returns the phrase that most conversations have, if that is enough of them, and enough replies.
func commonestPhrase(said []spoken, conversations, replies int, excused string) string {
	uses := map[string][]spoken{}
	for _, s := range said {
		var spaces []int
		for i := range len(s.text) {
			if s.text[i] != ' ' {
				continue
			}
			spaces = append(spaces, i)
			if len(spaces) > gramSize {
				gram := s.text[spaces[len(spaces)-1-gramSize] : i+1]
				uses[gram] = append(uses[gram], s)
			}
		}
	}
	var grams []string
	for gram, in := range uses {
		if len(in) >= max(conversations, replies) {
			grams = append(grams, gram)
		}
	}
	slices.SortFunc(grams, func(a, b string) int { return cmp.Or(len(uses[b])-len(uses[a]), cmp.Compare(a, b)) })
	for _, gram := range grams {
		seen, questions, echoes := map[string]bool{}, map[string]bool{}, 0
		phrase := extend(gram, uses[gram])
		content := contentWords(strings.Fields(phrase))
		for _, s := range uses[gram] {
			seen[s.sample.ConversationID], questions[s.sample.Query] = true, true
			if shareIn(plain(trace.Clip(s.sample.Query, 1000)), content) >= 0.5 {
				echoes++
			}
		}
		// The same question deserves the same answer, and the words of the question or the identity are the topic.
		if len(seen) >= conversations && len(questions) >= min(3, conversations) && len(content) >= 2 &&
			echoes*3 < len(uses[gram]) && !prescribed(excused, phrase, content) && !strings.ContainsAny(phrase,
			"0123456789") {
			return strings.TrimSpace(phrase)
		}
	}
	return ""
}

// prescribed reports whether instructions have the phrase, a good part of it, or most of its words close together.
func prescribed(instructions, phrase string, content []string) bool {
	words := strings.Fields(phrase)
	for i := range len(words) - gramSize + 1 {
		if strings.Contains(instructions, " "+strings.Join(words[i:i+gramSize], " ")+" ") {
			return true
		}
	}
	const near = 300
	for at := 0; at < len(instructions); at += near / 2 {
		if shareIn(instructions[at:min(len(instructions), at+near)], content) >= 0.6 {
			return true
		}
	}
	return false
}

func shareIn(text string, words []string) float64 {
	n := 0
	for _, word := range words {
		if strings.Contains(text, " "+word+" ") {
			n++
		}
	}
	return float64(n) / float64(max(len(words), 1))
}

// extend grows a phrase by the words that nearly all of its uses have around it.
func extend(phrase string, uses []spoken) string {
	for {
		counts, best := map[string]int{}, ""
		for _, s := range uses {
			before, after, ok := strings.Cut(s.text, phrase)
			if ok && before != "" {
				counts[before[strings.LastIndexByte(before, ' '):]+phrase]++
			}
			if next, _, _ := strings.Cut(after, " "); next != "" {
				counts[phrase+next+" "]++
			}
		}
		for longer, n := range counts {
			if n*10 >= len(uses)*8 && (best == "" || longer < best) {
				best = longer
			}
		}
		if best == "" || len(best) > 120 {
			return phrase
		}
		phrase = best
	}
}
