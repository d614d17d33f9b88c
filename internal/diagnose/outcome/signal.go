package outcome

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"whet/internal/trace"
)

// verbOf returns the verb in a tool's name, or "".
func verbOf(tool string) string {
	words := nameWords(tool)
	if i := slices.IndexFunc(words, changingVerb); i >= 0 {
		return words[i]
	}
	return ""
}

// deed is a tool's name as a sentence has it: "cancel", "cancels", "an order".
type deed struct{ do, does, object string }

func deedOf(tool string) deed {
	words, verb := nameWords(tool), verbOf(tool)
	at := slices.Index(words, verb)
	if at < 0 || len(words) == 1 || at > 0 && at < len(words)-1 && len(words) > 3 {
		return deed{"call", "calls", tool}
	}
	rest := words[at+1:]
	if len(rest) == 0 { // as in orders.cancel
		rest = words[:at]
	}
	d, last := deed{verb, verb + "s", strings.Join(rest, " ")}, rest[len(rest)-1]
	switch {
	case strings.HasSuffix(verb, "sh"), strings.HasSuffix(verb, "ch"):
		d.does = verb + "es"
	case strings.HasSuffix(verb, "ly"), strings.HasSuffix(verb, "fy"):
		d.does = strings.TrimSuffix(verb, "y") + "ies"
	}
	switch {
	case isPlural(last), strings.HasSuffix(last, "ing"),
		last == "data", last == "money", slices.Contains([]string{"to", "for", "from", "up", "all"}, rest[0]):
	case strings.ContainsAny(d.object[:1], "aeio"):
		d.object = "an " + d.object
	default:
		d.object = "a " + d.object
	}
	return d
}

func isPlural(word string) bool {
	return strings.HasSuffix(word, "s") && !strings.HasSuffix(word, "ss") && !strings.HasSuffix(word, "us")
}

func (d Difference) tool() string { return cmp.Or(d.Own.Name, d.Theirs.Name) }

// title names the difference in words that are true of every run that has it. peers is what to call the passed runs.
func (d Difference) title(peers string) string {
	is := deedOf(d.tool())
	switch {
	case d.Fault == GaveUp:
		return "changes nothing, once a tool has refused a change"
	case d.Fault == PassedOn:
		return "hands off with nothing changed"
	case d.Fault == Idle:
		return "changes nothing, where other attempts at the task make a change"
	case d.Own.HandOff:
		return "hands off where " + peers + " do the job themselves"
	case d.Theirs.HandOff:
		return "does not hand off where " + peers + " do"
	case d.Fault == Missing:
		return fmt.Sprintf("does not %s %s where %s do", is.do, is.object, peers)
	case d.Fault == Wrong:
		other := "a different " + d.Arguments[0]
		if isPlural(other) {
			other = other[len("a "):]
		}
		return fmt.Sprintf("%s %s with %s from %s", is.does, is.object, other, peers)
	case d.Fault == Repeated:
		return fmt.Sprintf("%s %s more often than %s do", is.does, is.object, peers)
	case removingVerbs[is.do]:
		return fmt.Sprintf("%s %s that %s keep", is.does, is.object, peers)
	case settingVerbs[is.do]:
		return fmt.Sprintf("%s %s that %s leave alone", is.does, is.object, peers)
	}
	return fmt.Sprintf("%s %s where %s do not", is.does, is.object, peers)
}

// withheld stands for what a sensitive turn holds. Evidence about another conversation may be sent to a model.
const withheld = "[sensitive]"

func quote(a Action) string {
	if a.sensitive {
		return a.Name + " " + withheld
	}
	return a.Name + " " + trace.Clip(trace.CanonicalJSON(a.Arguments), 200)
}

func (a Action) quoteValue(name string) string {
	if a.sensitive {
		return withheld
	}
	return a.argument(name).text(160)
}

func (d Difference) evidence(peer string) string {
	switch d.Fault {
	case Wrong:
		var each []string
		for _, name := range d.Arguments {
			each = append(each, fmt.Sprintf("%s is %s, and %s used %s", name, d.Own.quoteValue(name), peer,
				d.Theirs.quoteValue(name)))
		}
		return "In " + d.Own.Name + ", " + strings.Join(each, "; ") + "."
	case Missing:
		return "It never called " + quote(d.Theirs) + ", which " + peer + " did."
	case Repeated:
		return "It called " + quote(d.Own) + ", on top of what " + peer + " did."
	case GaveUp:
		return d.Own.Name + " gave " + trace.Clip(trace.OneLine(d.Own.Result), 200) + ", and nothing was changed."
	case PassedOn:
		return "It changed nothing, and called " + quote(d.Own) + "."
	case Idle:
		return "It changed nothing. Another attempt, which failed too, called " + quote(d.Theirs) + "."
	}
	return "It called " + quote(d.Own) + ", which no " + strings.TrimPrefix(peer, "a ") + " did."
}

var kinds = map[Fault]string{
	Extra: trace.KindExtraAction, Repeated: trace.KindExtraAction, Wrong: trace.KindWrongArgument,
}

// signal states a difference of a failed run. inferred says that the passed runs are not known to be of its task.
func (d Difference) signal(failed *Run, passed []*Run, inferred bool) trace.Signal {
	s := trace.Signal{Agent: failed.Agent, ConversationID: failed.ID, Source: trace.SourceContrast,
		Kind: cmp.Or(kinds[d.Fault], trace.KindMissingAction), Severity: trace.Warning,
		TurnID: failed.end.TurnID, CallID: failed.end.ID, At: failed.end.StartedAt,
		Detail: trace.Detail{Subject: d.tool(), Inferred: inferred,
			Remedy: trace.Remedy{Fields: d.Arguments, Via: skippedLookups(failed, passed, d.Own)}}}
	if d.Own.ID != "" {
		s.TurnID, s.CallID, s.At = d.Own.TurnID, d.Own.CallID, d.Own.At
	}
	if s.Kind != trace.KindMissingAction {
		s.ToolCallID = d.Own.ID
	}
	switch {
	case len(passed) == 0:
		s.Detail.Summary = d.title("") + " (inferred)"
		s.Evidence = d.evidence("") + " No passed run shows what was needed, so this cause is inferred."
	case inferred:
		s.Detail.Summary = d.title("similar passed runs") + " (inferred)"
		s.Evidence = d.evidence("a similar passed run") + " The match is inferred from the request and its records."
	default:
		s.Detail.Summary = d.title("passed runs")
		s.Evidence = d.evidence("a passed run of the task")
	}
	s.Detail.Cause = d.cause(inferred)
	s.ID = trace.SignalID(s.Source, s.Kind, failed.ID, d.Own.ID, s.Detail.Cause)
	if d.Own.ID == "" { // several may be missing
		s.ID = trace.SignalID(s.Source, s.Kind, failed.ID, s.Detail.Cause, d.Theirs.ID)
	}
	return s
}

// cause opens with the fault, which picks the rule that is proposed, and has all else that the title depends on.
func (d Difference) cause(inferred bool) string {
	parts := []string{string(d.Fault), d.tool()}
	switch {
	case d.Fault == Idle || d.Fault == PassedOn || d.Fault == GaveUp:
		parts = parts[:1]
	case d.Own.HandOff || d.Theirs.HandOff:
		parts = []string{string(d.Fault) + "_hand_off"}
	case d.Fault == Wrong:
		parts = append(parts, d.Arguments[0])
	}
	if inferred {
		parts = append(parts, "inferred")
	}
	return strings.Join(parts, "/")
}

// skippedLookups lists the tools that every passed run read from, and the failed one had not by the time of a call.
func skippedLookups(failed *Run, passed []*Run, before Action) (tools []string) {
	if len(passed) == 0 {
		return nil
	}
	earlier := failed.Calls
	if i := slices.IndexFunc(earlier, func(a Action) bool { return a.ID == before.ID }); i >= 0 {
		earlier = earlier[:i]
	}
	for _, a := range passed[0].Calls {
		same := calling(a.Name)
		if passed[0].count(same) == 0 && !slices.Contains(tools, a.Name) && !slices.ContainsFunc(earlier, same) &&
			!slices.ContainsFunc(passed, func(p *Run) bool { return !slices.ContainsFunc(p.Calls, same) }) {
			tools = append(tools, a.Name)
		}
	}
	return tools
}
