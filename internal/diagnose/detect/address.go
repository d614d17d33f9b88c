package detect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"whet/internal/trace"
)

var wrongAddressee = Detector{
	Name: trace.KindWrongAddressee,
	Doc:  "A reply addresses someone other than the person who spoke.",
	run:  findWrongAddressees,
}

var (
	vocative     = regexp.MustCompile(`^(?:\*[^*]*\*\s*)?["“]?(?:((?i:hi|hello|hey|dear|thanks|thank you|welcome(?: back)?|sure|sorry|of course|ah|well|yes|no|good \w+)),? @?(\pL[\pL\d_]+)[,!.:]|@?(\pL[\pL\d_]+)[,:]|@(\pL[\pL\d_]+))`)
	introduction = regexp.MustCompile(`\b[Mm]y name is (\p{Lu}\pL+)`)
	notAName     = wordSet("there again everyone all friend sir madam traveler traveller stranger team folks customer user")
)

func findWrongAddressees(in Input) []trace.Signal {
	var (
		signals []trace.Signal
		others  []string
	)
	for _, t := range ownTurns(in.Conversation) {
		if !slices.Contains(others, t.User) {
			others = append(others, t.User)
		}
	}
	for _, r := range replies(in.Conversation) {
		m := vocative.FindStringSubmatch(trace.Clip(r.text, 200))
		if m == nil {
			continue
		}
		name, speaker := m[2]+m[3]+m[4], r.turn.User
		is := func(user string) bool { return says(plain(user), name) }
		wrong := speaker != "" && slices.ContainsFunc(others, is)
		if said := introduction.FindStringSubmatch(r.turn.QueryText); !wrong && said != nil {
			greeted := slices.Contains([]string{"hi", "hello", "hey", "dear"}, strings.ToLower(m[1]))
			speaker, wrong = said[1], greeted && name != strings.ToLower(name) && !notAName[strings.ToLower(name)] && len(r.turn.Calls) == 1
		}
		spokeToo := slices.ContainsFunc(r.turn.Messages, func(m trace.Message) bool { return is(m.Name) })
		if wrong && !is(speaker) && !spokeToo && !is(r.turn.QueryText) && !says(plain(r.text), speaker) {
			signals = append(signals, named(onCall(r.Call, trace.KindWrongAddressee, trace.Warning), "wrong_name", "Replies address the wrong person",
				fmt.Sprintf("%s spoke, and the reply is to %s: %s", speaker, name, trace.Clip(r.text, 200))))
		}
	}
	return signals
}

var selfReply = Detector{
	Name:       trace.KindSelfReply,
	Doc:        "The agent answered a relay of its own output.",
	Thresholds: Thresholds{"words": 6},
	run:        findSelfReplies,
}

const (
	// relayWords is how many words a relay may add, as in "[bridge] Reed said:".
	relayWords = 6
	// relayDelay is how long a relay may take to reach another conversation.
	relayDelay = 5 * time.Minute
)

func findSelfReplies(in Input) []trace.Signal {
	var (
		signals []trace.Signal
		own     []string
	)
	for _, r := range replies(in.Conversation) {
		query := plain(r.turn.QueryText)
		relays := func(earlier string) bool {
			if !strings.Contains(query, earlier) {
				return false
			}
			before, after, _ := strings.Cut(query, earlier)
			return strings.Count(earlier, " ") > in.limits.count("words") && len(strings.Fields(before)) <= relayWords && after == "" &&
				!hasAny(" "+before+" ", " you ", " mean ", " translate ", " explain ", " why ")
		}
		relayed := slices.ContainsFunc(own[max(0, len(own)-5):], relays)
		for _, t := range in.Profile.endingIn[ending(query)] {
			delay := r.turn.StartedAt.Sub(t.At)
			relayed = relayed || t.TurnID != r.turn.ID && !in.Conversation.Untimed && delay > 0 && delay < relayDelay && relays(plain(t.Reply))
		}
		if own = append(own, plain(r.text)); relayed && r.text != "" {
			signals = append(signals, named(onCall(r.Call, trace.KindSelfReply, trace.Critical), "relay", "The agent answers relays of its own replies",
				fmt.Sprintf("It was sent its own words, %q, and answered: %s", trace.Clip(r.turn.QueryText, 200), trace.Clip(r.text, 200))))
		}
	}
	return signals
}

// ending is the last of a plain text, by which a relay is looked up.
func ending(text string) string { return text[max(0, len(text)-20):] }
