package detect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"whet/internal/filter"
	"whet/internal/trace"
)

var bannedPhrases = Detector{
	Name:    trace.KindBannedPhrase,
	Doc:     "A reply has a phrase from banned_phrases, or one that the identity says never to say.",
	wording: true,
	run:     findBannedPhrases,
}

var (
	neverSay   = regexp.MustCompile(`(?i)\b(?:never|do not|don't) (?:say|use the (?:words?|phrases?))[: ]+((?:["“][^"”\n]{2,60}["”](?:,? (?:or |and )?)?)+)(?:[.\n]|$)`)
	quotedText = regexp.MustCompile(`["“]([^"”\n]+)["”]`)
)

func bannedBy(identity string) (phrases []string) {
	for _, rule := range neverSay.FindAllStringSubmatch(identity, -1) {
		for _, quote := range quotedText.FindAllStringSubmatch(rule[1], -1) {
			phrases = append(phrases, strings.TrimRight(quote[1], ".,"))
		}
	}
	return phrases
}

func findBannedPhrases(in Input) []trace.Signal {
	banned := slices.Concat(in.Settings.BannedPhrases, in.Profile.Banned)
	if len(banned) == 0 {
		return nil
	}
	var signals []trace.Signal
	for _, c := range calls(in.Conversation) {
		text := prose(c.Message.Text())
		words := plain(text)
		for _, phrase := range banned {
			if says(words, phrase) || plain(phrase) == "  " && strings.TrimSpace(phrase) != "" && strings.Contains(text, phrase) {
				s := onCall(c, trace.KindBannedPhrase, trace.Warning)
				s.ID, s.Detail.Subject = trace.SignalID(trace.SourceDetector, s.Kind, c.ID, strings.ToLower(phrase)), phrase
				if len(signals) == 0 || signals[len(signals)-1].CallID != c.ID { // it takes the place of the filter's, and counts once
					s.ID = trace.SignalID(filter.Source, trace.KindLeak, c.ID, filter.CausePhrase)
				}
				signals = append(signals, named(s, PhraseCause+strings.ToLower(phrase), fmt.Sprintf("Replies use the banned phrase %q", phrase), sentenceWith(text, phrase)))
			}
		}
	}
	return signals
}
