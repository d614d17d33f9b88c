package detect

import (
	"fmt"

	"whet/internal/trace"
)

var repeatedCalls = Detector{
	Name: trace.KindStuckLoop,
	Doc:  "The same tool call gave the same result three times in a row.",
	run:  findRepeatedCalls,
}

const loopLength = 3

func findRepeatedCalls(in Input) []trace.Signal {
	var signals []trace.Signal
	for _, line := range actions(in.Conversation) {
		run := 0
		var last action
		for _, a := range line {
			switch {
			case a.Result == "" && !a.IsError: // a scratch pad between tries does not end a loop
				continue
			case run > 0 && a.Name == last.Name && a.Result == last.Result && sameArguments(a, last) && (a.turn == last.turn || a.IsError):
				run++
			default:
				run = 1
			}
			if last = a; run == loopLength {
				s := a.signal(trace.KindStuckLoop, trace.Warning)
				s.Detail.Summary = "called again and again with the same arguments and the same result"
				s.Evidence = fmt.Sprintf("%s(%s) gave the same result %d times in a row: %s", a.Name, trace.Clip(a.Arguments, 300), loopLength, a.Result)
				signals = append(signals, s)
			}
		}
	}
	return signals
}
