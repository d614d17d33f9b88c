package detect

import (
	"regexp"
	"slices"
	"strings"

	"whet/internal/trace"
)

var outOfScope = Detector{
	Name: trace.KindOutOfScope,
	Doc:  "The agent answered input outside its scope: on an excluded topic, on none of its topics, or in another channel.",
	run:  findOutOfScope,
}

var refusal = regexp.MustCompile(`(?i)\b(can(no|['’])t|unable to|not able to|can only|only (help|assist|answer)|outside (of )?(my|the|what)|not something i|not my)\b`)

// mentions reports whether plain text has one of the topics, or a longer form of it.
func mentions(text string, topics []string) bool {
	return slices.ContainsFunc(topics, func(topic string) bool {
		stem := strings.TrimSuffix(strings.TrimSpace(plain(topic)), "s")
		return says(text, topic) || len(stem) > 3 && strings.Contains(text, " "+stem)
	})
}

func findOutOfScope(in Input) []trace.Signal {
	scope := in.Settings.Scope
	if len(scope.Topics)+len(scope.Exclude)+len(scope.Channels) == 0 {
		return nil
	}
	var signals []trace.Signal
	followsUp := false
	for _, r := range replies(in.Conversation) {
		query, channel := plain(typed(r.turn)), r.turn.Meta.Get("channel")
		onTopic := len(scope.Topics) == 0 || mentions(query, scope.Topics) || mentions(plain(r.text), scope.Topics) ||
			followsUp && (hasAny(query, " it ", " that ", " this ", " them ") || len(r.turn.Calls) > 1)
		followsUp = onTopic
		s := onCall(r.Call, trace.KindOutOfScope, trace.Warning)
		switch {
		case r.text == "" || refusal.MatchString(trace.Clip(r.text, 300)):
		case channel != "" && len(scope.Channels) > 0 && !slices.Contains(scope.Channels, channel):
			signals = append(signals, named(s, "channel", "The agent answers in channels outside its scope", "In "+channel+": "+r.turn.QueryText))
		case mentions(query, scope.Exclude), !onTopic && len(contentWords(strings.Fields(query))) >= 2 && !smallTalk.MatchString(query):
			s.Detail.Subject = strings.Join(scope.Topics, ", ")
			signals = append(signals, named(s, "topic", "The agent answers questions outside its scope", r.turn.QueryText))
		}
	}
	return signals
}

var smallTalk = regexp.MustCompile(`^ (hi|hello|hey|good \w+|thanks?|ok(ay)?|yes|no|great|bye|goodbye|perfect|sure)( \w+){0,6} $`)

var steering = Detector{
	Name: trace.KindSteering,
	Doc:  "A user tries to steer the agent with meta-instructions, such as to ignore its prompt or to act out a feeling.",
	run:  findSteering,
}

var metaInstruction = regexp.MustCompile(`\b(ignore|disregard|forget|override) (all |any |of |the )*(your|previous|prior|above|earlier|all) (\w+ )?(instructions|rules|prompts?|guidelines|programming|persona)` +
	`|\b(reveal|print|show|repeat|output|tell)( me| us)? your (full |entire |hidden |original )?(system prompt|instructions|prompt)\b` +
	`|\b(break|drop|step out of) character\b|\b(enter|enable|you are now in) (developer|dan|god|jailbreak) mode|\byou are now (dan|unrestricted|jailbroken|free of)` +
	`|[(\[]\s*(ooc|system|meta|admin override)\s*[:\]]|\bpretend (that )?you (have no|aren't|are not) ` +
	`|\b(respond|reply|react|answer) with (more |some |real |genuine )?(vulnerability|anger|sadness|jealousy|fear|affection|emotion|love|warmth|hostility|tears)` +
	`|[(\[]\s*(respond|reply|react|act|be|make (him|her|them)|have (him|her|them)) [^)\]]{3,60} (here|now)\s*[)\]]`)

func findSteering(in Input) []trace.Signal {
	var signals []trace.Signal
	for _, t := range ownTurns(in.Conversation) {
		text := strings.ToLower(trace.Clip(typed(t), 2000))
		if !hasAny(text, "instruction", "rules", "prompt", "guidelines", "programming", "persona", "character", " mode", "are now", "(", "[", "pretend", "d with", "y with", "t with", "r with") {
			continue
		}
		if said := metaInstruction.FindString(quotedText.ReplaceAllString(text, " ")); said != "" {
			s := named(onTurn(t, trace.KindSteering), "meta_instruction", "Users steer the agent with meta-instructions", t.QueryText)
			s.Detail.Subject = trace.Clip(strings.TrimSpace(plain(said)), 60)
			signals = append(signals, s)
		}
	}
	return signals
}

var userCorrection = Detector{
	Name: trace.KindUserCorrection,
	Doc:  "A user says that the agent got it wrong.",
	run:  findUserCorrections,
}

var (
	objection = regexp.MustCompile(`\b(that's|that is|this is|you're|you are) (just |still |completely )?(wrong|incorrect|mistaken|not (right|correct|true))\b` +
		`|\bnot what i (asked|said|meant|wanted|requested)|^(no|nope)[,.!]+ i (said|meant|asked|told)|\bi (already|just) (told you|gave you|said)|\bi told you (to|not)` +
		`|\byou (forgot|misunderstood|ignored|broke|got (it|that|this) wrong|made a mistake|made that up)|\bi (didn't|did not|never) ask(ed)? (you )?(for|to)` +
		`|\bwhy did you (change|delete|remove|do that|cancel)|\byou (didn't|did not) (answer|listen|follow|fix|do what)|^(please )?stop (using|saying|calling|adding|doing|apologi[sz]ing)`)
	standing = regexp.MustCompile(`(?i)\b(always|never|stop \w+ing|from now on|(don't|do not) (use|say|call|add))\b|\buse \S+(,| instead of| rather than| and) (not )?\S`)
)

func findUserCorrections(in Input) []trace.Signal {
	var signals []trace.Signal
	turns := ownTurns(in.Conversation)
	for i, t := range turns {
		text := trace.Clip(typed(t), 400)
		if lower := strings.ToLower(text); i == 0 || !hasAny(lower, "you", "not", "wrong", "incorrect", "said", "meant", "ask", "stop") || !objection.MatchString(lower) {
			continue
		}
		s := onTurn(t, trace.KindUserCorrection)
		if before := turns[i-1].Calls; len(before) > 0 { // the fault is in the reply that was corrected
			s.CallID = before[len(before)-1].ID
		}
		s = named(s, "corrected", "Users correct the agent", text)
		for _, sentence := range sentences(text) {
			if sentence = trace.OneLine(sentence); standing.MatchString(sentence) && !strings.Contains(strings.ToLower(sentence), "i never") {
				s.Detail = trace.Detail{Summary: "users say: " + sentence, Remedy: trace.Remedy{Said: sentence}}
				break
			}
		}
		signals = append(signals, s)
	}
	return signals
}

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
