package outcome

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/config"
	"whet/internal/trace"
)

// Tool is what Whet takes one of an agent's tools to do, and why.
type Tool struct {
	Agent  string        `json:"agent"`
	Name   string        `json:"name"`
	Effect config.Effect `json:"effect"`
	// Basis is "whet.yaml", "annotation", "name" or "use".
	Basis string `json:"basis"`

	readOnly *bool // as its annotation has it
	// Of its first calls, lookups counts those whose result the agent went on to use, or asked for again.
	calls, lookups int
}

// toolSample is how many calls settle what a tool's use says.
const toolSample = 200

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	readingVerbs = wordSet(`get list search find read fetch lookup look query retrieve check view show describe count
		calculate compute think browse grep glob ls cat inspect verify validate estimate preview compare analyze
		analyse summarize summarise translate is has can wait sleep ask load download parse plan`)
	readingNouns = wordSet(`details detail status info information history calculator todo todos weather balance
		availability screenshot`)
	// Doing one of these twice comes to the same as doing it once.
	settingVerbs = wordSet(`set update modify edit change enable disable activate deactivate suspend resume lock unlock
		assign mark rename write save reset upgrade downgrade reschedule`)
	removingVerbs = wordSet("cancel delete remove drop revoke terminate void archive")
	otherVerbs    = wordSet(`create add insert book reserve send post put patch submit refund return exchange pay charge
		transfer issue place make apply approve reject close merge push commit deploy publish upload move schedule
		grant invite register subscribe unsubscribe buy sell purchase renew replace toggle start stop restart reboot
		install execute run escalate notify reply forward confirm redeem waive block unblock`)
	people = wordSet("human humans person operator supervisor manager representative staff specialist agent agents")
)

var wordStart = regexp.MustCompile(`([a-z\d])([A-Z])`)

// nameWords splits the name of a tool or an argument, less the prefix of a server.
func nameWords(name string) []string {
	if at := strings.LastIndex(name, "__"); at >= 0 && at+2 < len(name) {
		name = name[at+2:]
	}
	return trace.Words(wordStart.ReplaceAllString(name, "$1 $2"))
}

func changingVerb(word string) bool {
	return settingVerbs[word] || removingVerbs[word] || otherVerbs[word]
}

// effectByName goes by the first verb in a name. It is "" if the name does not say.
func effectByName(name string) config.Effect {
	words := nameWords(name)
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(wanted, w) })
	}
	for i, word := range words {
		switch last := words[len(words)-1]; {
		case readingVerbs[word]:
			return config.Reads
		case word == "handoff", word == "handover", word == "escalate",
			has("transfer", "hand", "route", "connect", "call", "contact") && people[last]:
			return config.HandsOff
		case !changingVerb(word):
		// In refund_status the verb is a noun, and in update_status it is not.
		case i == len(words)-2 && readingNouns[last] && !settingVerbs[word], has("todo"),
			has("run", "execute") && has("search", "query", "test", "tests"):
			return config.Reads
		default:
			return config.Changes
		}
	}
	if slices.ContainsFunc(words, func(w string) bool { return readingNouns[w] }) {
		return config.Reads
	}
	return ""
}

// decide sets Effect and Basis. stated is the operator's word, or "".
func (t *Tool) decide(stated config.Effect) {
	named := effectByName(t.Name)
	switch {
	case stated != "":
		t.Effect, t.Basis = stated, "whet.yaml"
	case t.readOnly != nil && *t.readOnly:
		t.Effect, t.Basis = config.Reads, "annotation"
	case t.readOnly != nil && named != config.HandsOff:
		t.Effect, t.Basis = config.Changes, "annotation"
	case named != "":
		t.Effect, t.Basis = named, "name"
	case t.lookups*3 > t.calls:
		t.Effect, t.Basis = config.Reads, "use"
	default:
		t.Effect, t.Basis = config.Changes, "use"
	}
}

// readOnlyHints returns what a tool list's annotations say, by name, in any provider's layout.
func readOnlyHints(list string) map[string]bool {
	hints := map[string]bool{}
	if !strings.Contains(list, "readOnlyHint") || !trace.ValidJSON(list) {
		return hints
	}
	for _, tool := range gjson.Parse(list).ForEach {
		hint := tool.Get("[annotations.readOnlyHint,function.annotations.readOnlyHint].0")
		if hint.IsBool() {
			hints[tool.Get("[name,function.name].0").Str] = hint.Bool()
		}
	}
	return hints
}

// isLookup reports whether calls[i] was used as a source: it was asked again, or a later call took a record from it.
func isLookup(calls []Action, i int) bool {
	const reach = 10
	call := calls[i]
	for _, later := range calls[i+1 : min(len(calls), i+1+reach)] {
		if later.Name == call.Name && later.Arguments == call.Arguments {
			return true
		}
		for _, record := range later.records() {
			if strings.Contains(call.Result, record) && !strings.Contains(call.Arguments, record) {
				return true
			}
		}
	}
	return false
}
