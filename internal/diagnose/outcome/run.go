package outcome

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/config"
	"whet/internal/trace"
)

// Run is a conversation as contrast sees it.
type Run struct {
	ID, Agent string
	// Calls are the tool calls that went through, in order. Actions are those of them that did more than read.
	Calls, Actions []Action
	// Refused are the calls that would have changed something, and gave an error.
	Refused []Action

	asked []string   // the keywords of what the user first said
	said  []string   // all that the user said
	end   trace.Call // its last call
}

// Action is a tool call.
type Action struct {
	trace.ToolCall
	At      time.Time
	HandOff bool

	// sensitive means that its turn's metadata says so.
	sensitive bool
	names     []string
	values    map[string]value
	// subject is the argument that says what is acted on, or "".
	subject string
}

// openingTurns is how many of the user's messages say what was asked.
const openingTurns = 3

// NewRun reads a conversation with its turns. effect says what each tool does.
func NewRun(c trace.Conversation, effect func(tool string) config.Effect) *Run {
	r := &Run{ID: c.ID, Agent: c.Agent}
	opening, queries := "", 0
	for _, turn := range c.Turns {
		if turn.QueryText != "" && turn.Subagent == "" && queries < openingTurns {
			opening += " " + trace.Clip(turn.QueryText, 2000)
			queries++
		}
		if turn.Subagent == "" {
			r.said = append(r.said, turn.QueryText)
		}
		for _, call := range turn.Calls {
			r.end = trace.Call{ID: call.ID, TurnID: call.TurnID, StartedAt: call.StartedAt,
				Tools: cmp.Or(call.Tools, r.end.Tools)}
			for _, t := range call.ToolCalls {
				if !t.Blocked {
					r.add(Action{ToolCall: t, At: call.StartedAt, sensitive: turn.Meta.Sensitive()}, effect(t.Name))
				}
			}
		}
	}
	r.asked = trace.Keywords(opening)
	return r
}

func (r *Run) add(a Action, effect config.Effect) {
	if effect != config.Reads {
		a.HandOff = effect == config.HandsOff
		if !a.HandOff { // what is said to whoever takes over changes nothing
			a.names, a.values = parseArguments(a.Arguments)
			a.subject = subjectOf(a)
		}
	}
	switch {
	case a.IsError && effect == config.Changes:
		r.Refused = append(r.Refused, a)
	case a.IsError:
	case effect == config.Reads:
		r.Calls = append(r.Calls, a)
	default:
		r.Calls, r.Actions = append(r.Calls, a), append(r.Actions, a)
	}
}

// subjectOf prefers the record that the tool is named after: order_id for cancel_order.
func subjectOf(a Action) string {
	tool, subject := nameWords(a.Name), ""
	for _, name := range a.names {
		words := nameWords(name)
		if a.values[name].scalar == "" || len(words) == 0 || !recordNames[words[len(words)-1]] {
			continue
		}
		if len(words) == 2 && slices.Contains(tool, words[0]) {
			return name
		}
		if len(words) == 1 || words[len(words)-1] == "path" {
			subject = name
		}
	}
	return subject
}

// records lists what a call's own arguments name.
func (a Action) records() (found []string) {
	if !trace.ValidJSON(a.Arguments) {
		return nil
	}
	for name, v := range gjson.Parse(a.Arguments).ForEach {
		if v.Type != gjson.JSON && isRecord(name.Str, v.String()) {
			found = append(found, v.String())
		}
	}
	return found
}

// maxRecords bounds the records by which a run is found.
const maxRecords = 12

// records lists the first records that the run touched.
func (r *Run) records() (found []string) {
	for _, a := range slices.Concat(r.Calls, r.Refused) {
		for _, record := range a.records() {
			if len(found) < maxRecords && !slices.Contains(found, record) {
				found = append(found, record)
			}
		}
	}
	return found
}

func (r *Run) changedNothing() bool {
	return !slices.ContainsFunc(r.Actions, func(a Action) bool { return !a.HandOff })
}

func (r *Run) count(test func(Action) bool) (n int) {
	for _, a := range r.Actions {
		if test(a) {
			n++
		}
	}
	return n
}

func calling(tool string) func(Action) bool { return func(a Action) bool { return a.Name == tool } }

func handsOff(a Action) bool { return a.HandOff }
