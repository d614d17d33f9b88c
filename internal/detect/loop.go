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
	run:        findLoops,
}

// What a stuck loop's signal says. A stream engine's alerts say the same, so both fall in one pattern.
const (
	SummaryRepeated    = "called again and again with the same arguments and the same result"
	SummaryAlternating = "two calls alternate, and their results do not change"
	SummaryRapid       = "called with the same arguments many times in quick succession"
	SummaryNoProgress  = "The agent repeats one action or position without progress"
	SummarySameMessage = "The same message is sent again and again within one turn"
)

// Loop is the thresholds of stuck_loop, in the form in which they are applied.
type Loop struct {
	Repeats, Times int
	// The window is Window steps, or Span where that is 0. A log without times has UntimedWindow.
	Window, UntimedWindow int
	Span                  time.Duration
}

// LoopOf reads the thresholds of stuck_loop.
func LoopOf(t Thresholds) Loop {
	return Loop{Repeats: max(t.count("repeats"), 2), Times: max(t.count("times"), 1), Window: t.count("window"),
		UntimedWindow: cmp.Or(t.count("window"), 30), Span: time.Duration(t["seconds"] * float64(time.Second))}
}

// findLoops judges each step by those before it alone, so that a stream engine can find the same.
func findLoops(in Input) []trace.Signal {
	limits := LoopOf(in.limits)
	if in.Conversation.Untimed {
		limits.Window = limits.UntimedWindow
	}
	signals := append(findEventLoops(in, limits), findRepeatedMessages(in.Conversation, limits.Repeats)...)
	for _, line := range attempts(in.Conversation) {
		found := append(findRepeats(line, limits.Repeats), findAlternation(line)...)
		signals = slices.Concat(signals, found, findRapidCalls(line, limits, found))
	}
	return signals
}

// attempts is actions without the tools that return nothing: a scratch pad between tries does not end a loop.
func attempts(c *trace.Conversation) [][]action {
	lines := actions(c)
	for i, line := range lines {
		lines[i] = slices.DeleteFunc(line, func(a action) bool { return a.Result == "" && !a.IsError })
	}
	return lines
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
		run++
		if i == 0 || !again(line[i-1], a) {
			run = 1
		}
		if run == repeats {
			signals = append(signals, loopSignal(line[i+1-run:i+1], SummaryRepeated,
				fmt.Sprintf("%s(%s) gave the same result %d times in a row: %s", a.Name, trace.Clip(a.Arguments, 300), run, a.Result)))
		}
	}
	return signals
}

// utterance is what a speaker said.
type utterance struct{ speaker, text string }

// minUtterance is the length below which a message, such as "Done.", may well recur.
const minUtterance = 40

// utteranceOf returns what a call says, and whether saying it again would be a loop.
func utteranceOf(c *trace.Call) (utterance, bool) {
	if len(c.ToolCalls) > 0 {
		return utterance{}, false
	}
	u := utterance{c.Meta.Get("speaker"), trace.OneLine(c.Message.Text())}
	return u, len(u.text) >= minUtterance
}

// findRepeatedMessages finds a member of a team that keeps saying the same thing while the turn goes on.
func findRepeatedMessages(conversation *trace.Conversation, repeats int) (signals []trace.Signal) {
	for _, t := range conversation.Turns {
		times := map[utterance]int{}
		for i := range t.Calls {
			said, counts := utteranceOf(&t.Calls[i])
			if !counts {
				continue
			}
			times[said]++
			if times[said] == repeats {
				s := onCall(&t.Calls[i], trace.KindStuckLoop, trace.Warning)
				s.Detail.Subject = said.speaker
				signals = append(signals, named(s, "same_message", SummarySameMessage, fmt.Sprintf("Said %d times: %s", repeats, said.text)))
			}
		}
	}
	return signals
}

func findAlternation(line []action) (signals []trace.Signal) {
	run := 0
	for i := 2; i < len(line); i++ {
		a, b := line[i-1], line[i]
		run++
		if !again(line[i-2], b) || again(a, b) {
			run = 0
		}
		if run == 2 {
			s := loopSignal(line[i-2:i+1], SummaryAlternating, fmt.Sprintf("%s(%s) and %s(%s) alternate with the same results: %s",
				a.Name, trace.Clip(a.Arguments, 200), b.Name, trace.Clip(b.Arguments, 200), b.Result))
			s.Detail.Subject = min(a.Name, b.Name)
			signals = append(signals, s)
		}
	}
	return signals
}

// move is an action or a position at a time.
type move struct {
	key string
	at  time.Time
	// reported means that another kind of loop was found at it.
	reported bool
}

// crowded returns the moves at which a key first recurs too often within the window, unless the window holds a loop that
// was reported already. A key fires again only once it has left the window.
func crowded(moves []move, limits Loop) (found []int) {
	inWindow := func(earlier, now int) bool {
		if limits.Window > 0 {
			return now-earlier < limits.Window
		}
		return moves[now].at.Sub(moves[earlier].at) <= limits.Span
	}
	counts, fired := map[string]int{}, map[string]bool{}
	oldest, lastReported := 0, -1
	for i, m := range moves {
		for ; !inWindow(oldest, i); oldest++ {
			key := moves[oldest].key
			counts[key]--
			if counts[key] == 0 {
				delete(fired, key)
			}
		}
		if m.reported {
			lastReported = i
		}
		counts[m.key]++
		if counts[m.key] > limits.Times && !fired[m.key] {
			fired[m.key] = true
			if lastReported < oldest {
				found = append(found, i)
			}
		}
	}
	return found
}

func findRapidCalls(line []action, limits Loop, reported []trace.Signal) (signals []trace.Signal) {
	if len(line) <= limits.Times {
		return nil
	}
	loopAt := map[string]bool{}
	for _, s := range reported {
		loopAt[s.ToolCallID] = true
	}
	moves := make([]move, len(line))
	for i, a := range line {
		moves[i] = move{a.Name + a.Arguments, a.call.StartedAt, loopAt[a.ID]}
	}
	for _, i := range crowded(moves, limits) {
		signals = append(signals, loopSignal(line[i:i+1], SummaryRapid,
			fmt.Sprintf("%s(%s) was called more than %d times in one window", line[i].Name, trace.Clip(line[i].Arguments, 300), limits.Times)))
	}
	return signals
}

// bookkeeping events say nothing of what the agent does.
var bookkeeping = wordSet("heartbeat metric stderr stdout run_start exit provider_error gate")

// eventMoves returns the events that say what the agent does, and the move that each is.
func eventMoves(in Input) (events []trace.Event, moves []move) {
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
			events, moves = append(events, e), append(moves, move{key: field + " " + position, at: e.At})
		case e.Text != "":
			events, moves = append(events, e), append(moves, move{key: e.Kind + " | " + e.Text, at: e.At})
		}
	}
	return events, moves
}

func findEventLoops(in Input, limits Loop) (signals []trace.Signal) {
	if len(in.Events) <= limits.Times {
		return nil
	}
	events, moves := eventMoves(in)
	for _, i := range crowded(moves, limits) {
		s := onEvent(events[i], trace.KindStuckLoop)
		s.Detail.Subject = events[i].Kind
		signals = append(signals, named(s, "no_progress", SummaryNoProgress, fmt.Sprintf("More than %d times in one window: %s", limits.Times, moves[i].key)))
	}
	return signals
}
