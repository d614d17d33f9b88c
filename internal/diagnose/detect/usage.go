package detect

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"whet/internal/trace"
)

var providerErrors = Detector{
	Name: trace.KindProviderError,
	Doc:  "The model's provider refused a call or broke off. Rate limits and outages are only noted.",
	run:  findProviderErrors,
}

func findProviderErrors(in Input) []trace.Signal {
	var signals []trace.Signal
	add := func(s trace.Signal, text string, passing bool) {
		s.Evidence, s.Detail.Summary = text, errorLine(text)
		if (passing || outage.MatchString(text)) && !hasAny(text, "quota", "credit balance") {
			s.Severity = trace.Info
			s = named(s, trace.CauseOutage, "The model's provider was unavailable or limited the rate", text)
		}
		signals = append(signals, s)
	}
	for _, c := range calls(in.Conversation) {
		if c.Status == trace.CallError || c.Status == trace.CallIncomplete {
			add(onCall(c, trace.KindProviderError, trace.Warning), cmp.Or(c.ErrorText, http.StatusText(c.HTTPStatus), "the reply broke off"),
				c.Status == trace.CallIncomplete || c.HTTPStatus == http.StatusTooManyRequests || c.HTTPStatus >= http.StatusInternalServerError)
		}
	}
	for _, e := range in.Events {
		if e.Kind == trace.KindProviderError {
			add(onEvent(e, trace.KindProviderError), cmp.Or(e.Text, "(no message)"), hasAny(strings.ToLower(e.Text), "timed out", "connection error"))
		}
	}
	return signals
}

var tokenSpikes = Detector{
	Name:       trace.KindTokenSpike,
	Doc:        "A call used over `ratio` times the tokens of the calls before it. A history that grows step by step does not count.",
	Thresholds: Thresholds{"ratio": 2, "calls": 10, "min_tokens": 500},
	run:        findTokenSpikes,
}

func known(n *int64) int64 {
	if n == nil {
		return 0
	}
	return *n
}

// tokens returns all that a call used, or 0 if that is unknown.
func tokens(c *trace.Call) int64 {
	total, _ := strconv.ParseInt(c.Meta.Get("tokens"), 10, 64) // a flat log may give only the sum
	return cmp.Or(known(c.Usage.Input)+known(c.Usage.Output), total)
}

// minEarlier is how many calls make a mean.
const minEarlier = 3

func findTokenSpikes(in Input) []trace.Signal {
	var signals []trace.Signal
	earlier := map[[2]string][]int64{} // each subagent and model has a history of its own
	for _, t := range in.Conversation.Turns {
		for i := range t.Calls {
			c, line := &t.Calls[i], [2]string{t.Subagent, t.Calls[i].Model}
			total, _ := strconv.ParseInt(t.Meta.Get("tokens"), 10, 64)
			used, before := cmp.Or(tokens(c), total), earlier[line]
			if used == 0 {
				continue
			}
			earlier[line], before = append(before, used), before[max(0, len(before)-max(in.limits.count("calls"), 1)):]
			var mean, floor float64
			for _, n := range before {
				mean, floor = mean+float64(n)/float64(len(before)), max(floor*0.8, float64(n))
			}
			if len(before) < minEarlier {
				if mean = max(mean, in.Profile.Tokens); in.Profile.Tokens == 0 {
					continue
				}
			}
			if ratio := in.limits["ratio"]; float64(used) > ratio*mean && float64(used) > (1+ratio)/2*floor && float64(used)-mean >= in.limits["min_tokens"] {
				s := onCall(c, trace.KindTokenSpike, trace.Warning)
				s.Detail.Wasted = used - int64(mean)
				cause, title := "input", "Calls suddenly read far more tokens than those before"
				if known(c.Usage.Output)*2 > s.Detail.Wasted {
					cause, title = "output", "Calls suddenly write far more tokens than those before"
				} else if i > 0 && len(t.Calls[i-1].ToolCalls) > 0 {
					s.Detail.Subject = t.Calls[i-1].ToolCalls[0].Name
					cause, title = "tool_result", "Large tool results multiply the tokens of a call"
				}
				signals = append(signals, named(s, cause, title, fmt.Sprintf("%s, against a usual %s", trace.Count(used, "token"), trace.Number(int64(mean)))))
			}
		}
	}
	return signals
}
