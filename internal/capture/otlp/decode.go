package otlp

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
	"whet/internal/wire"
)

// Export is what one document or request holds.
type Export struct {
	Spans  []Span
	Events []Record
	// Rejected counts the spans that have no id.
	Rejected int

	room int // for more messages and parts; once it is negative, no more are read
}

// readID spells an id of size bytes in hexadecimal. Exporters also write base64, and integers.
func readID(v gjson.Result, size int) string {
	text := strings.ToLower(strings.TrimPrefix(v.Str, "0x"))
	if n, ok := new(big.Int).SetString(strings.TrimSuffix(v.Raw, ".0"), 10); ok {
		text = n.Text(16)
	} else if b, err := base64.StdEncoding.DecodeString(v.Str); err == nil && len(b) == size && strings.HasSuffix(v.Str, "=") {
		text = hex.EncodeToString(b)
	}
	if strings.Trim(text, "0") == "" {
		return ""
	}
	return fmt.Sprintf("%0*s", 2*size, text)
}

// readTime reads Unix nanoseconds, or a date.
func readTime(v gjson.Result) time.Time {
	if t, err := time.Parse(time.RFC3339, v.Str); err == nil {
		return t.UTC()
	}
	switch n := cmp.Or(v.Int(), int64(v.Float())); {
	case n > 15e11 && n < 4e12: // pandas writes milliseconds; these are the years 2017 to 2096
		return time.UnixMilli(n).UTC()
	case n > 0:
		return time.Unix(0, n).UTC()
	}
	return time.Time{}
}

const (
	resourceSpans = "[resourceSpans,resource_spans,batches,trace.resourceSpans,result.resourceSpans].0"
	resourceLogs  = "[resourceLogs,resource_logs].0"
)

// IsExport reports whether doc is OTLP JSON, an export of Tempo or Jaeger, or spans as an SDK prints them.
func IsExport(doc gjson.Result) bool {
	return doc.IsObject() && (doc.Get(resourceSpans).IsArray() || doc.Get(resourceLogs).IsArray() ||
		wire.First(doc, "data.0.spans.0.spanID", "spans.0.spanID", "spans.0.context.span_id", "context.span_id", `context\.span_id`).Exists())
}

// Decode reads a document of which IsExport is true.
func Decode(doc gjson.Result) Export {
	e := Export{room: trace.MaxItems}
	e.decode(doc)
	return e
}

// Crowded reports whether Decode stopped at trace.MaxItems messages and parts of messages.
func (e *Export) Crowded() bool { return e.room < 0 }

func (e *Export) decode(doc gjson.Result) {
	for _, group := range doc.Get(resourceSpans).Array() {
		resource := readAttributes(group.Get("resource.attributes"))
		for _, scope := range wire.First(group, "scopeSpans", "scope_spans", "instrumentationLibrarySpans").Array() {
			for _, span := range scope.Get("spans").Array() {
				e.otlpSpan(span, resource)
			}
		}
	}
	for _, group := range doc.Get(resourceLogs).Array() {
		resource := readAttributes(group.Get("resource.attributes"))
		for _, scope := range wire.First(group, "scopeLogs", "scope_logs").Array() {
			for i, record := range wire.First(scope, "logRecords", "log_records").Array() {
				e.logRecord(record, resource, i)
			}
		}
	}
	for _, holder := range append(doc.Get("data").Array(), doc) {
		processes := holder.Get("processes").Map()
		for _, span := range holder.Get("spans").Array() {
			if span.Get("spanID").Exists() {
				e.jaegerSpan(span, processes[span.Get("processID").Str])
			} else {
				e.otlpSpan(span, readAttributes(span.Get("resource.attributes")))
			}
		}
	}
	if wire.First(doc, "context.span_id", `context\.span_id`).Exists() {
		e.otlpSpan(doc, readAttributes(doc.Get("resource.attributes")))
	}
}

// rawSpan is a span before its attributes are understood.
type rawSpan struct {
	Span
	name                 string
	attributes, resource attributes
	events               []event
}

type event struct {
	name       string
	attributes attributes
}

func (e *Export) add(r rawSpan) {
	if r.Trace == "" || r.ID == "" {
		e.Rejected++
		return
	}
	if e.room >= 0 {
		e.Spans = append(e.Spans, r.understand())
		e.room -= r.pieces
	}
}

// otlpSpan also reads the SDKs' own spelling.
func (e *Export) otlpSpan(span gjson.Result, resource attributes) {
	code := strings.ToUpper(wire.First(span, "status.code", "status.status_code", "status_code").String())
	r := rawSpan{name: span.Get("name").Str, attributes: spanAttributes(span), resource: resource, Span: Span{
		Trace:  readID(wire.First(span, "traceId", "trace_id", "context.trace_id", `context\.trace_id`), 16),
		ID:     readID(wire.First(span, "spanId", "span_id", "context.span_id", `context\.span_id`), 8),
		Parent: readID(wire.First(span, "parentSpanId", "parent_span_id", "parent_id", "parent.span_id"), 8),
		Start:  readTime(wire.First(span, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
		End:    readTime(wire.First(span, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
		Failed: code == "2" || strings.HasSuffix(code, "ERROR"),
		Error:  wire.First(span, "status.message", "status.description", "status_message").Str,
	}}
	for _, ev := range span.Get("events").Array() {
		r.events = append(r.events, event{ev.Get("name").Str, readAttributes(ev.Get("attributes"))})
	}
	e.add(r)
}

func (e *Export) jaegerSpan(span, process gjson.Result) {
	tags := readAttributes(span.Get("tags"))
	start := time.UnixMicro(span.Get("startTime").Int()).UTC()
	r := rawSpan{name: span.Get("operationName").Str, attributes: tags, resource: readAttributes(process.Get("tags")), Span: Span{
		Trace: readID(span.Get("traceID"), 16), ID: readID(span.Get("spanID"), 8), Parent: readID(span.Get("references.0.spanID"), 8),
		Start: start, End: start.Add(time.Duration(span.Get("duration").Int()) * time.Microsecond),
		Failed: tags["error"].Bool() || tags.text("otel.status_code") == "ERROR", Error: tags.text("otel.status_description"),
	}}
	r.resource["service.name"] = process.Get("serviceName")
	for _, log := range span.Get("logs").Array() {
		fields := readAttributes(log.Get("fields"))
		r.events = append(r.events, event{fields.text("event"), fields})
	}
	e.add(r)
}

// Record is a log record that holds no messages.
type Record struct {
	trace.Event
	Service, Conversation string
}

func (e *Export) logRecord(record gjson.Result, resource attributes, ord int) {
	a := readAttributes(record.Get("attributes"))
	body := anyValue(record.Get("body"), 0)
	name := cmp.Or(wire.First(record, "eventName", "event_name").Str, a.text("event.name"))
	at := cmp.Or(readTime(wire.First(record, "timeUnixNano", "time_unix_nano")), readTime(wire.First(record, "observedTimeUnixNano", "observed_time_unix_nano")))
	r := rawSpan{attributes: a, resource: resource, Span: Span{
		Trace: readID(wire.First(record, "traceId", "trace_id"), 16), Parent: readID(wire.First(record, "spanId", "span_id"), 8), Start: at, End: at, Ord: ord,
	}}
	meta := a.object()
	r.ID = trace.HashID(r.Trace, r.Parent, at.String(), name, body.String(), string(meta))
	switch {
	case e.room < 0:
	case r.Parent != "" && r.Trace != "" && (name == detailsEvent || eventRoles[name] != ""):
		r.events = []event{{name, readAttributes(parsed(body))}}
		r.readCall()
		r.Kind = KindContent
		e.Spans, e.room = append(e.Spans, r.Span), e.room-r.pieces
	case name == detailsEvent:
		r.Trace = r.ID
		e.add(r)
	default:
		if name == claudeRecord || body.Str == claudeRecord || name == "api_request" && a.get("input_tokens").Exists() {
			e.claudeCall(r)
		}
		r.readNames()
		e.Events = append(e.Events, Record{Service: r.Service, Conversation: r.Conversation, Event: trace.Event{
			ID: r.ID, Agent: r.Agent, At: at, Ord: int64(ord), Text: body.String(), Meta: meta,
			Kind: cmp.Or(name, strings.ToUpper(wire.First(record, "severityText", "severity_text").Str), "log"),
		}})
	}
}

// claudeCall adds the call that a log record reports at its end. In a trace, the call's span has the same response id.
func (e *Export) claudeCall(r rawSpan) {
	r.name, r.Parent = claudeSpan, ""
	r.Trace = cmp.Or(r.Trace, trace.HashID(r.attributes.text("session.id"),
		cmp.Or(r.attributes.text("prompt.id"), r.ID)))
	if !r.End.IsZero() {
		r.Start = r.End.Add(-time.Duration(value(r.attributes.number("duration_ms"))) * time.Millisecond)
	}
	e.add(r)
}
