package detect

import (
	"regexp"
	"strings"

	"whet/internal/trace"
)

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
		// The expression is slow, and cannot match without one of these.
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
