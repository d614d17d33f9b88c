package logs

import (
	"cmp"

	"github.com/tidwall/gjson"

	"whet/internal/capture/otlp"
	"whet/internal/trace"
)

var langfuse = Format{
	Name: "langfuse",
	Doc:  "Langfuse traces with their observations, or observations alone",
	detect: func(f *file) bool {
		return f.sampled(func(r gjson.Result) bool { return len(observationsIn(r)) > 0 })
	},
	read: spans(decodeLangfuse),
}

func observationsIn(r gjson.Result) []gjson.Result {
	for _, list := range []gjson.Result{r.Get("observations"), r.Get("trace.observations"), r.Get("data"), r} {
		if all := list.Array(); len(all) > 0 && isObservation(all[0]) {
			return all
		}
	}
	return nil
}

func isObservation(o gjson.Result) bool {
	return o.Get("[traceId,trace_id].0").Exists() && o.Get("[startTime,start_time].0").Exists() && o.Get("type").Exists()
}

func decodeLangfuse(r gjson.Result) (e otlp.Export, ok bool) {
	whole := r.Get("[trace,@this].0")
	for _, o := range observationsIn(r) {
		s := otlp.Span{
			Trace: o.Get("[traceId,trace_id].0").Str, ID: o.Get("id").Str, Parent: o.Get("[parentObservationId,parent_observation_id].0").Str,
			Conversation: cmp.Or(o.Get("sessionId").Str, whole.Get("sessionId").Str), User: cmp.Or(o.Get("userId").Str, whole.Get("userId").Str),
			Failed: o.Get("level").Str == "ERROR", Error: o.Get("statusMessage").Str,
			Task: cmp.Or(trace.Meta(whole.Get("metadata").String()).Task(),
				trace.Meta(o.Get("metadata").String()).Task()),
		}
		s.Start, _ = parseTime(o.Get("[startTime,start_time].0")) // a span without a time is dated by its arrival
		s.End, _ = parseTime(o.Get("[endTime,end_time].0"))
		switch o.Get("type").Str {
		case "GENERATION":
			readGeneration(&s, o)
		case "TOOL":
			s.SetTool("", o.Get("name").Str, otlp.Text(o.Get("input")), otlp.Text(o.Get("output")))
		}
		if s.Trace == "" || s.ID == "" {
			e.Rejected++
		} else {
			e.Spans = append(e.Spans, s)
		}
	}
	return e, len(e.Spans)+e.Rejected > 0
}

func readGeneration(s *otlp.Span, o gjson.Result) {
	s.Kind = otlp.KindCall
	s.Model = cmp.Or(o.Get("model").Str, o.Get("provided_model_name").Str)
	s.ReadRequest(o.Get("input"))
	s.ReadResponse(o.Get("output"))
	u := trace.Usage{
		Input:     integer(o.Get("[inputUsage,usage.input,usageDetails.input,usage_details.input,promptTokens].0")),
		Output:    integer(o.Get("[outputUsage,usage.output,usageDetails.output,usage_details.output,completionTokens].0")),
		CacheRead: integer(o.Get("usageDetails.[input_cached_tokens,input_cache_read].0")),
	}
	if u.Input != nil && u.Output != nil && *u.Input+*u.Output > 0 { // Langfuse writes 0 for unknown
		s.Usage = u
	}
	if cost := number(o.Get("[totalCost,calculatedTotalCost,costDetails.total].0")); cost != nil && *cost > 0 {
		s.CostUSD = cost
	}
}
