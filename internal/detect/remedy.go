package detect

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// lookAhead is how many tool calls after a failure may still be the agent's answer to it.
const lookAhead = 10

// findRemedy reads what the agent did after line[i] failed.
func findRemedy(line []action, i int, text string) trace.Remedy {
	failed := line[i]
	r := trace.Remedy{Advice: advice(errorLine(text))}
	var between []action
	for _, a := range line[i+1 : min(len(line), i+1+lookAhead)] {
		switch {
		case a.CallID == failed.CallID: // sent before the error was known
		case a.Name != failed.Name || program(command(a)) != program(command(failed)):
			between = append(between, a)
		case a.IsError:
			r.Resent = r.Resent || sameArguments(a, failed)
		default:
			describeRecovery(&r, failed, a, between, line[:i])
			return r
		}
	}
	if len(between) > 0 && !between[0].IsError && between[0].turn == failed.turn {
		r.Instead = substitute(failed, between[0])
	}
	return r
}

func sameArguments(a, b action) bool {
	return a.Arguments == b.Arguments || trace.CanonicalJSON(a.Arguments) == trace.CanonicalJSON(b.Arguments)
}

// freeText arguments differ at every call, so that they did says nothing.
var freeText = wordSet("description code script command cmd")

func describeRecovery(r *trace.Remedy, failed, worked action, between, earlier []action) {
	r.Recovered, r.Asked = true, worked.turn != failed.turn
	for _, a := range between {
		// A tool that returns nothing is the agent's scratch pad.
		if !a.IsError && strings.TrimSpace(a.Result) != "" && a.Name != failed.Name && !slices.Contains(r.Via, a.Name) {
			r.Via = append(r.Via, a.Name)
		}
	}
	before, after := gjson.Parse(failed.Arguments).Map(), gjson.Parse(worked.Arguments).Map()
	for name, value := range after {
		old := before[name]
		if trace.CanonicalJSON(old.Raw) == trace.CanonicalJSON(value.Raw) || freeText[name] {
			continue
		}
		r.Fields = append(r.Fields, name)
		if form := newForm(old, value); form != "" {
			r.Formats = append(r.Formats, name+" as "+form)
		}
	}
	slices.Sort(r.Fields)
	slices.Sort(r.Formats)
	for _, name := range r.Fields {
		for _, value := range leaves(after[name]) {
			if newNumber(value, before[name], after[name]) {
				r.Amounts = true
			}
			if r.From == "" && len(value) >= 3 && !strings.Contains(failed.Arguments, value) {
				r.From = origin(value, failed, slices.Concat(earlier, between))
			}
		}
	}
}

// newNumber reports whether value, a leaf of after, is a number that is not in quotes there and that before lacks.
func newNumber(value string, before, after gjson.Result) bool {
	_, err := strconv.ParseFloat(value, 64)
	return err == nil && !strings.Contains(after.Raw, `"`+value+`"`) && !slices.Contains(leaves(before), value)
}

// origin names the latest tool whose result held value.
func origin(value string, failed action, seen []action) string {
	if strings.Contains(failed.Result, value) {
		return trace.FromError
	}
	for _, a := range slices.Backward(seen) {
		if !a.IsError && a.Name != failed.Name && strings.Contains(a.Result, value) {
			return a.Name
		}
	}
	return ""
}

func leaves(v gjson.Result) []string {
	if !v.IsObject() && !v.IsArray() {
		return []string{v.String()}
	}
	var all []string
	v.ForEach(func(_, child gjson.Result) bool {
		all = append(all, leaves(child)...)
		return true
	})
	return all
}

// substitute names next's program or tool, if it was given the same job as the one that failed.
func substitute(failed, next action) string {
	if old, other := strings.Fields(command(failed)), strings.Fields(command(next)); len(old) > 1 && len(other) > 1 {
		if strings.HasSuffix(command(next), strings.Join(old[1:], " ")) {
			return strings.TrimSpace(strings.TrimSuffix(command(next), strings.Join(old[1:], " ")))
		}
	} else if len(failed.Arguments) > 8 && sameArguments(failed, next) {
		return next.Name
	}
	return ""
}

var forms = []struct {
	name  string
	shape *regexp.Regexp
}{
	{"YYYY-MM-DD", regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)},
	{"an RFC 3339 time", regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d`)},
	{"HH:MM", regexp.MustCompile(`^\d\d:\d\d$`)},
	{"a full URL", regexp.MustCompile(`^https?://`)},
	{"an absolute path", regexp.MustCompile(`^(/|[A-Z]:\\)\S+$`)},
}

// newForm names the form that a value took on, or returns "".
func newForm(old, value gjson.Result) string {
	prefix, prefixed := strings.CutSuffix(value.Str, old.Str)
	switch form := formOf(value); {
	case !old.Exists():
	case form != formOf(old):
		return form
	case old.Str == "" || old.Str == value.Str:
	case value.Str == strings.ToUpper(old.Str):
		return "capitals"
	case value.Str == strings.ToLower(old.Str):
		return "lower case"
	case prefixed && len(prefix) == 1 && len(trace.Words(prefix)) == 0:
		return "text that starts with " + prefix
	}
	return ""
}

func formOf(v gjson.Result) string {
	switch {
	case v.Type == gjson.Number:
		return "a number"
	case v.IsArray():
		return "a list"
	}
	for _, f := range forms {
		if f.shape.MatchString(v.Str) {
			return f.name
		}
	}
	return ""
}

var (
	sentenceEnd = regexp.MustCompile(`[.;!]\s+`)
	instruction = regexp.MustCompile(`(?i)^(please |you (must|should|need to) |(use|read|call|provide|specify|set|pass|try|run|check|ask|give|send|include)\b|to \w+ .*, )` +
		`|\b(must|should|has to|needs? to) (be|have|match|contain|include|start|not)\b|\bis required\b|\bexpected (format|an? |one of)`)
)

// retrying advises nothing for the next conversation, unless it says how.
var retrying, how = regexp.MustCompile(`(?i)\b(retry|try again)\b`), regexp.MustCompile(`(?i)\b(with|without|using)\b`)

// advice returns the sentences in which an error says what to do.
func advice(line string) string {
	var found []string
	for _, sentence := range sentenceEnd.Split(line, -1) {
		empty := retrying.MatchString(sentence) && !how.MatchString(sentence)
		if instruction.MatchString(sentence) && !empty && !strings.HasSuffix(sentence, "…") {
			found = append(found, strings.TrimRight(sentence, ".!: "))
		}
	}
	return strings.Join(found, ". ")
}
