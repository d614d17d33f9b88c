package detect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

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
