package detect

import (
	"regexp"
	"strings"

	"whet/internal/trace"
)

var gateWarnings = Detector{
	Name: trace.KindGateWarning,
	Doc:  "A gate failed or warned: one of Whet's, or the loop's own in an event of the kind gate.",
	run: func(in Input) (signals []trace.Signal) {
		for _, e := range in.Events {
			if strings.EqualFold(e.Kind, "gate") && gateTrouble.MatchString(e.Meta.Get("status")+" "+e.Text) {
				s := onEvent(e, trace.KindGateWarning)
				if name := e.Meta.Get("name"); name != "" {
					s = named(s, "gate:"+name, "The gate "+name+" does not pass", e.Text)
				}
				signals = append(signals, s)
			}
		}
		return signals
	},
}

var gateTrouble = regexp.MustCompile(`(?i)^\W*(warn|fail|block)|[^0] (warning|warned|failed|blocked)\b`)
