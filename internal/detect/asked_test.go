package detect

import (
	"fmt"
	"slices"
	"testing"

	"whet/internal/trace"
)

// phrasesIn returns how many signals the survey raises on eight conversations that end in a reply.
func phrasesIn(reply, identity string, changes ...string) int {
	sv := Survey{Agent: "reed", Settings: tell("").Settings}
	for i, query := range []string{"Hi", "Morning", "Any news?", "Help", "Well?", "Me again", "Now?", "Go"} {
		sv.Turns = append(sv.Turns, Sample{ConversationID: query, CallID: query, Query: query, Calls: 1,
			Reply: fmt.Sprintf(reply, []string{"Ana", "Bo", "Cy", "Di"}[i%4])})
	}
	sv.Profile = Learn(identity, sv.Turns, changes...)
	return len(slices.DeleteFunc(RunSurvey(sv), func(s trace.Signal) bool { return s.Kind != trace.KindFormulaic }))
}

func TestWordingThatIsAskedForIsNotFormulaic(t *testing.T) {
	const reply = "Kindly approve removing your weekly parcel, %s?"
	if phrasesIn(reply, "You run a shop.") == 0 {
		t.Fatal("the reply is not formulaic even when nothing asks for it")
	}
	for _, rule := range []string{
		`Before you cancel, ask "Kindly approve removing your weekly parcel?"`,
		`Ask: "Kindly approve {action} your {item}, {name}?"`,
		"Confirm in this form: Kindly approve <action> your <item>, <name>?",
		"Use this template:\nKindly approve [action] your [item]?",
		"Never cancel without asking 'Kindly approve ACTION your ITEM?'",
		"Don't guess. Say `Kindly approve … your …` instead of \"Sure thing\".",
		`Instead of "Sure thing", say “Kindly approve $action your $item”.`,
		`Never say "Done." Ask "Kindly approve {action} your {item}?"`,
	} {
		if n := phrasesIn(reply, "You run a shop.", rule) + phrasesIn(reply, rule); n > 0 {
			t.Errorf("%d signals under %q", n, rule)
		}
	}
}

func TestQuotingAPhraseToForbidItHidesNothing(t *testing.T) {
	const phrase = "the tide waits for nobody"
	for _, rule := range []string{
		`You have been saying "%s" in one conversation after another. Leave it out, and choose words that fit.`,
		`Never write "%s" in a reply.`, `Don't say '%s'.`, `Avoid "Ahoy there." and "%s".`, `Stop saying %s.`,
		`Say "time is short" instead of "%s".`, `The phrase "%s" is banned.`, "When you answer: do not say %s.",
		"Do not use these:\n- ahoy there\n- %s",
	} {
		rule = fmt.Sprintf(rule, phrase)
		s := tell("").chat("Hi", "Well, "+phrase+".")
		s.Profile = Learn("", nil, rule)
		s.Profile.Phrases = []string{phrase}
		if len(Run(s.Input)) != 1 || phrasesIn("%s! The tide waits for nobody.", "", rule) == 0 {
			t.Errorf("%q hides the phrase", rule)
		}
	}
}

func TestNoDetectorOfWordingFaultsAScript(t *testing.T) {
	const notice = "This desk gives general information to the user and no advice on any investment, " +
		"and past returns say little about the future, so speak to a licensed adviser about your own affairs first"
	known := func(s *story) { s.Profile.Phrases = []string{"shall i go ahead"} }
	for kind, c := range map[string]struct {
		rule, reply, identity string
		more                  func(*story)
	}{
		trace.KindFormulaic:     {`Ask "Shall I go ahead with {it}?"`, "Shall I go ahead with the refund?", "", known},
		trace.KindPromptRecited: {"End each reply with: " + notice + ".", notice + ".", notice, nil},
		trace.KindBannedPhrase: {`Open with "Dear valued guest".`, "Dear valued guest, no.", `Never say "valued".`,
			nil},
		trace.KindTruncated:   {`End with "Ask for more, or"`, "That is all I know. Ask for more, or", "", nil},
		trace.KindReplyLength: {`When a note needs nothing, answer "Okay".`, "Okay.", "", usual},
	} {
		for _, rules := range [][]string{nil, {c.rule}} {
			s := tell("").chat("The barrels came this morning.", c.reply)
			if s.Profile = Learn(c.identity, nil, rules...); c.more != nil {
				c.more(s)
			}
			raised := slices.ContainsFunc(Run(s.Input), func(s trace.Signal) bool { return s.Kind == kind })
			if raised != (rules == nil) || s.call().Message.Text() != c.reply {
				t.Errorf("%s under %q: raised is %v", kind, rules, raised)
			}
		}
	}
}

func TestAScriptExcusesOnlyItself(t *testing.T) {
	s := tell("").chat("Who are you?", "Fair winds to you. "+persona)
	s.Profile = Learn(persona, nil, `Greet with "Fair winds to {name}".`)
	if got := Run(s.Input); len(got) != 1 || got[0].Kind != trace.KindPromptRecited {
		t.Errorf("got %+v", got)
	}
}
