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
