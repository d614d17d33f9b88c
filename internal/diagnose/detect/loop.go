package detect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"whet/internal/trace"
)

var stuckLoops = Detector{
	Name: trace.KindStuckLoop,
	Doc: "The same call gave the same result `repeats` times in a row, a speaker says the same that often in one turn, two calls alternate, or one action or position recurs more than " +
		"`times` within `seconds` (within `window` steps, if that is set).",
	Thresholds: Thresholds{"repeats": 3, "times": 10, "seconds": 30, "window": 0},
	run: func(in Input) []trace.Signal {
		signals := append(findEventLoops(in), findRepeatedMessages(in)...)
		for _, line := range actions(in.Conversation) {
			// A scratch pad between tries does not end a loop.
			line = slices.DeleteFunc(line, func(a action) bool { return a.Result == "" && !a.IsError })
			found := append(findRepeats(line, max(in.limits.count("repeats"), 2)), findAlternation(line)...)
			if len(found) == 0 {
				found = findRapidCalls(in, line)
			}
			signals = append(signals, found...)
		}
		return signals
	},
}

// again reports whether b is a over again. A new turn is a new request, unless the call fails again.
func again(a, b action) bool {
	return a.Name == b.Name && a.Result == b.Result && sameArguments(a, b) && (a.turn == b.turn || b.IsError)
}

func loopSignal(steps []action, summary, evidence string) trace.Signal {
	s := steps[len(steps)-1].signal(trace.KindStuckLoop, trace.Warning)
	s.Detail.Summary, s.Evidence = summary, evidence
	for _, a := range steps[1:] {
		s.Detail.Wasted += tokens(a.call) - known(a.call.Usage.CacheRead)
	}
	return s
}

func findRepeats(line []action, repeats int) (signals []trace.Signal) {
	run := 0
	for i, a := range line {
		if run++; i == 0 || !again(line[i-1], a) {
			run = 1
		}
		if run == repeats {
			signals = append(signals, loopSignal(line[i+1-run:i+1], "called again and again with the same arguments and the same result",
				fmt.Sprintf("%s(%s) gave the same result %d times in a row: %s", a.Name, trace.Clip(a.Arguments, 300), run, a.Result)))
		}
	}
	return signals
}

// findRepeatedMessages finds a member of a team that keeps saying the same thing while the turn goes on.
func findRepeatedMessages(in Input) (signals []trace.Signal) {
	for _, t := range in.Conversation.Turns {
		times := map[[2]string]int{}
		for i := range t.Calls {
			c := &t.Calls[i]
			said := [2]string{c.Meta.Get("speaker"), trace.OneLine(c.Message.Text())}
			if len(said[1]) < 40 || len(c.ToolCalls) > 0 {
				continue
			}
			if times[said]++; times[said] == max(in.limits.count("repeats"), 2) {
				s := onCall(c, trace.KindStuckLoop, trace.Warning)
				s.Detail.Subject = said[0]
				signals = append(signals, named(s, "same_message", "The same message is sent again and again within one turn",
					fmt.Sprintf("Said %d times: %s", times[said], said[1])))
			}
		}
	}
	return signals
}

func findAlternation(line []action) (signals []trace.Signal) {
	run := 0
	for i := 2; i < len(line); i++ {
		a, b := line[i-1], line[i]
		if run++; !again(line[i-2], b) || again(a, b) {
			run = 0
		}
		if run == 2 {
			s := loopSignal(line[i-2:i+1], "two calls alternate, and their results do not change", fmt.Sprintf("%s(%s) and %s(%s) alternate with the same results: %s",
				a.Name, trace.Clip(a.Arguments, 200), b.Name, trace.Clip(b.Arguments, 200), b.Result))
			s.Detail.Subject = min(a.Name, b.Name)
			signals = append(signals, s)
		}
	}
	return signals
}

// step is an action or a position at a time.
type step struct {
	key string
	at  time.Time
}

// untimedWindow stands in for the time limit in a log that has no times.
const untimedWindow = 30

// crowded returns the steps at which a key first recurs too often within the window. It fires again only once it has left the window.
func crowded(in Input, steps []step) (found []int) {
	window, span := in.limits.count("window"), time.Duration(in.limits["seconds"]*float64(time.Second))
	if in.Conversation.Untimed {
		window = cmp.Or(window, untimedWindow)
	}
	counts, fired, oldest := map[string]int{}, map[string]bool{}, 0
	for i, s := range steps {
		for ; window > 0 && i-oldest >= window || window == 0 && s.at.Sub(steps[oldest].at) > span; oldest++ {
			key := steps[oldest].key
			if counts[key]--; counts[key] == 0 {
				delete(fired, key)
			}
		}
		if counts[s.key]++; counts[s.key] > in.limits.count("times") && !fired[s.key] {
			fired[s.key], found = true, append(found, i)
		}
	}
	return found
}

func findRapidCalls(in Input, line []action) (signals []trace.Signal) {
	if len(line) <= in.limits.count("times") {
		return nil
	}
	steps := make([]step, len(line))
	for i, a := range line {
		steps[i] = step{a.Name + a.Arguments, a.call.StartedAt}
	}
	for _, i := range crowded(in, steps) {
		signals = append(signals, loopSignal(line[i:i+1], "called with the same arguments many times in quick succession",
			fmt.Sprintf("%s(%s) was called more than %d times in one window", line[i].Name, trace.Clip(line[i].Arguments, 300), in.limits.count("times"))))
	}
	return signals
}

// bookkeeping events say nothing of what the agent does.
var bookkeeping = wordSet("heartbeat metric stderr stdout run_start exit provider_error gate")

// eventSteps returns the events that say what the agent does, and the step that each is.
func eventSteps(in Input) (events []trace.Event, steps []step) {
	field := cmp.Or(in.Settings.PositionField, "position")
	inText := regexp.MustCompile(`(?i)\b` + regexp.QuoteMeta(strings.ToValidUTF8(field, "")) + `"?\s*[=:]\s*(\([^)]*\)|\[[^\]]*\]|\{[^}]*\}|\S+)`)
	for _, e := range in.Events {
		position := e.Meta.Get(field)
		if m := inText.FindStringSubmatch(e.Text); m != nil {
			position = cmp.Or(position, m[1])
		}
		switch {
		case bookkeeping[strings.ToLower(e.Kind)]:
		case position != "":
			events, steps = append(events, e), append(steps, step{field + " " + position, e.At})
		case e.Text != "":
			events, steps = append(events, e), append(steps, step{e.Kind + " | " + e.Text, e.At})
		}
	}
	return events, steps
}

func findEventLoops(in Input) (signals []trace.Signal) {
	if len(in.Events) <= in.limits.count("times") {
		return nil
	}
	events, steps := eventSteps(in)
	for _, i := range crowded(in, steps) {
		s := onEvent(events[i], trace.KindStuckLoop)
		s.Detail.Subject = events[i].Kind
		signals = append(signals, named(s, "no_progress", "The agent repeats one action or position without progress",
			fmt.Sprintf("More than %d times in one window: %s", in.limits.count("times"), steps[i].key)))
	}
	return signals
}
