package detect

import (
	"cmp"
	"net/http"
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
