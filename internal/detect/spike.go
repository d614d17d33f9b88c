package detect

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"whet/internal/trace"
)

var tokenSpikes = Detector{
	Name:       trace.KindTokenSpike,
	Doc:        "A call used over `ratio` times the tokens of the calls before it. A history that grows step by step does not count.",
	Thresholds: Thresholds{"ratio": 2, "calls": 10, "min_tokens": 500},
	run:        findTokenSpikes,
}

// Spike is the thresholds of token_spike, in the form in which they are applied.
type Spike struct {
	// A spike is over Ratio times the mean of the last Calls calls, and MinTokens above it.
	Ratio, MinTokens float64
	Calls            int
	// With fewer than MinEarlier calls before it, the mean is at least what is usual for the agent.
	MinEarlier int
	// It is also over Growth times every earlier call, by that call's Weight.
	Growth float64
}

// Weight is how much a call still counts when it is n calls back: in full at 1, and a fifth less for each call since.
func (Spike) Weight(n int) float64 { return math.Pow(0.8, float64(n-1)) }

// SpikeOf reads the thresholds of token_spike.
func SpikeOf(t Thresholds) Spike {
	return Spike{Ratio: t["ratio"], MinTokens: t["min_tokens"], Calls: max(t.count("calls"), 1), MinEarlier: 3, Growth: (1 + t["ratio"]) / 2}
}

// judge returns what a call after these was expected to use, and whether it is a spike.
func (limits Spike) judge(used int64, before []int64, usual float64) (mean float64, spike bool) {
	before = before[max(0, len(before)-limits.Calls):]
	var total, lately float64
	for i, n := range before {
		total += float64(n)
		lately = max(lately, float64(n)*limits.Weight(len(before)-i))
	}
	mean = total / float64(max(len(before), 1))
	if len(before) < limits.MinEarlier {
		if usual == 0 {
			return mean, false
		}
		mean = max(mean, usual)
	}
	n := float64(used)
	return mean, n > limits.Ratio*mean && n > limits.Growth*lately && n-mean >= limits.MinTokens
}

func known(n *int64) int64 {
	if n == nil {
		return 0
	}
	return *n
}

// loggedTotal is the one count that a flat log may give, or 0.
func loggedTotal(m trace.Meta) int64 {
	total, _ := strconv.ParseInt(m.Get("tokens"), 10, 64)
	return total
}

// tokens returns all that a call used, or 0 if that is unknown.
func tokens(c *trace.Call) int64 {
	return cmp.Or(known(c.Usage.Input)+known(c.Usage.Output), loggedTotal(c.Meta))
}

// tokensIn is tokens, with the turn's count for a call that has none.
func tokensIn(t *trace.Turn, c *trace.Call) int64 { return cmp.Or(tokens(c), loggedTotal(t.Meta)) }

// historyOf names the calls that a call is compared with: each subagent and model has a history of its own.
func historyOf(t *trace.Turn, c *trace.Call) string { return t.Subagent + "/" + c.Model }

const usualKey = "whet_usual_tokens"

// FixUsual notes on a call the tokens that are usual for its agent. Then it is judged alike by all who
// get it, though each has seen other traffic of that agent.
func FixUsual(c *trace.Call, p Profile) {
	c.Meta = c.Meta.WithRaw(usualKey, strconv.FormatInt(int64(p.Tokens), 10))
}

func usualFor(c *trace.Call, p Profile) float64 {
	if fixed, err := strconv.ParseInt(c.Meta.Get(usualKey), 10, 64); err == nil {
		return float64(fixed)
	}
	return p.Tokens
}

func findTokenSpikes(in Input) (signals []trace.Signal) {
	limits, earlier := SpikeOf(in.limits), map[string][]int64{}
	for _, at := range asRecorded(in.Conversation) {
		t, c := at.turn, at.call()
		used, history := tokensIn(t, c), historyOf(t, c)
		if used == 0 {
			continue
		}
		if mean, spike := limits.judge(used, earlier[history], usualFor(c, in.Profile)); spike {
			signals = append(signals, spikeSignal(t.Calls[:at.index], c, used, int64(mean)))
		}
		earlier[history] = append(earlier[history], used)
	}
	return signals
}

// spikeSignal names the likely cause, for which it needs the turn's calls before c.
func spikeSignal(before []trace.Call, c *trace.Call, used, mean int64) trace.Signal {
	s := onCall(c, trace.KindTokenSpike, trace.Warning)
	s.Detail.Wasted = used - mean
	evidence := fmt.Sprintf("%s, against a usual %s", trace.Count(used, "token"), trace.Number(mean))
	switch {
	case known(c.Usage.Output)*2 > s.Detail.Wasted:
		return named(s, "output", "Calls suddenly write far more tokens than those before", evidence)
	case len(before) > 0 && len(before[len(before)-1].ToolCalls) > 0:
		s.Detail.Subject = before[len(before)-1].ToolCalls[0].Name
		return named(s, "tool_result", "Large tool results multiply the tokens of a call", evidence)
	}
	return named(s, "input", "Calls suddenly read far more tokens than those before", evidence)
}
