package otlp

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// Export is what one document or request holds.
type Export struct {
	Spans  []Span
	Events []Record
	// Rejected counts the spans that have no id.
	Rejected int
}

// attributes are a span's, with structured values as plain JSON.
type attributes map[string]gjson.Result

// get returns the first of the keys that has a value.
func (a attributes) get(keys ...string) gjson.Result {
	for _, key := range keys {
		if v := a[key]; v.Type != gjson.Null && (v.Type != gjson.String || v.Str != "" && v.Str != "__REDACTED__") {
			return v
		}
	}
	return gjson.Result{}
}

func (a attributes) text(keys ...string) string { return a.get(keys...).String() }

// number reads a count or a cost. It is nil for NaN, "n/a" and whatever else cannot be one.
func (a attributes) number(keys ...string) *float64 {
	n, err := strconv.ParseFloat(a.text(keys...), 64)
	if err != nil || math.IsNaN(n) || math.Abs(n) >= 1<<53 {
		return nil
	}
	return &n
}

// first returns the first of the paths that has a value other than null.
func first(r gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if v := r.Get(path); v.Type != gjson.Null {
			return v
		}
	}
	return gjson.Result{}
}

// readAttributes reads an object, or OTLP's and Jaeger's lists of keys and values.
func readAttributes(list gjson.Result) attributes {
	a := attributes{}
	for key, item := range list.ForEach {
		if !list.IsArray() {
			a[key.Str] = item
		} else if value := item.Get("value"); value.IsObject() {
			a[item.Get("key").Str] = anyValue(value, 0)
		} else {
			a[item.Get("key").Str] = value
		}
	}
	return a
}

// spanAttributes also reads them as Phoenix exports them: nested by the parts of their names, or as columns beside the span's own.
func spanAttributes(span gjson.Result) attributes {
	list := span.Get("attributes")
	a := readAttributes(list)
	switch {
	case list.IsObject():
		for key, value := range list.ForEach {
			if value.IsObject() && !strings.Contains(key.Str, ".") {
				a.spread(key.Str, value)
			}
		}
	case !list.Exists():
		a["openinference.span.kind"] = span.Get("span_kind")
		for key, value := range span.ForEach {
			if name, ok := strings.CutPrefix(key.Str, "attributes."); ok && value.Type != gjson.Null {
				a.spread(name, value)
			}
		}
	}
	return a
}

// maxNameParts bounds how far a value is spread, since each level reads it again.
const maxNameParts = 10

// spread sets an attribute, and one for each value inside it.
func (a attributes) spread(name string, v gjson.Result) {
	if a[name] = v; v.Type == gjson.JSON && strings.Count(name, ".") < maxNameParts {
		for key, inner := range v.ForEach {
			a.spread(name+"."+key.String(), inner)
		}
	}
}

// maxDepth bounds how deep structured values are followed.
const maxDepth = 64

// anyValue unwraps OTLP's typed value.
func anyValue(v gjson.Result, depth int) gjson.Result {
	for key, inner := range v.ForEach {
		var items []string
		switch kind, _, _ := strings.Cut(strings.TrimSuffix(key.Str, "Value"), "_"); {
		case depth > maxDepth:
		case kind == "array":
			for _, item := range inner.Get("values").Array() {
				items = append(items, cmp.Or(anyValue(item, depth+1).Raw, "null"))
			}
			return gjson.Parse("[" + strings.Join(items, ",") + "]")
		case kind == "kvlist":
			for _, item := range inner.Get("values").Array() {
				items = append(items, string(gjson.AppendJSONString(nil, item.Get("key").Str))+":"+cmp.Or(anyValue(item.Get("value"), depth+1).Raw, "null"))
			}
			return gjson.Parse("{" + strings.Join(items, ",") + "}")
		case kind == "int":
			return gjson.Parse(strconv.FormatInt(inner.Int(), 10))
		default:
			return inner
		}
	}
	return gjson.Result{}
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
	if n := cmp.Or(v.Int(), int64(v.Float())); n > 15e11 && n < 4e12 { // pandas writes milliseconds
		return time.UnixMilli(n).UTC()
	} else if n > 0 {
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
		first(doc, "data.0.spans.0.spanID", "spans.0.spanID", "spans.0.context.span_id", "context.span_id", `context\.span_id`).Exists())
}

// Decode reads a document of which IsExport is true.
func Decode(doc gjson.Result) (e Export) {
	for _, group := range doc.Get(resourceSpans).Array() {
		resource := readAttributes(group.Get("resource.attributes"))
		for _, scope := range first(group, "scopeSpans", "scope_spans", "instrumentationLibrarySpans").Array() {
			for _, span := range scope.Get("spans").Array() {
				e.otlpSpan(span, resource)
			}
		}
	}
	for _, group := range doc.Get(resourceLogs).Array() {
		resource := readAttributes(group.Get("resource.attributes"))
		for _, scope := range first(group, "scopeLogs", "scope_logs").Array() {
			for i, record := range first(scope, "logRecords", "log_records").Array() {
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
	if first(doc, "context.span_id", `context\.span_id`).Exists() {
		e.otlpSpan(doc, readAttributes(doc.Get("resource.attributes")))
	}
	return e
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
	e.Spans = append(e.Spans, r.understand())
}

// otlpSpan also reads the SDKs' own spelling.
func (e *Export) otlpSpan(span gjson.Result, resource attributes) {
	code := strings.ToUpper(first(span, "status.code", "status.status_code", "status_code").String())
	r := rawSpan{name: span.Get("name").Str, attributes: spanAttributes(span), resource: resource, Span: Span{
		Trace:  readID(first(span, "traceId", "trace_id", "context.trace_id", `context\.trace_id`), 16),
		ID:     readID(first(span, "spanId", "span_id", "context.span_id", `context\.span_id`), 8),
		Parent: readID(first(span, "parentSpanId", "parent_span_id", "parent_id", "parent.span_id"), 8),
		Start:  readTime(first(span, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
		End:    readTime(first(span, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
		Failed: code == "2" || strings.HasSuffix(code, "ERROR"),
		Error:  first(span, "status.message", "status.description", "status_message").Str,
	}}
	for _, ev := range span.Get("events").Array() {
		r.events = append(r.events, event{ev.Get("name").Str, readAttributes(ev.Get("attributes"))})
	}
	e.add(r)
}

func (e *Export) jaegerSpan(span, process gjson.Result) {
	tags, start := readAttributes(span.Get("tags")), time.UnixMicro(span.Get("startTime").Int()).UTC()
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
	a, body := readAttributes(record.Get("attributes")), anyValue(record.Get("body"), 0)
	name := cmp.Or(first(record, "eventName", "event_name").Str, a.text("event.name"))
	at := cmp.Or(readTime(first(record, "timeUnixNano", "time_unix_nano")), readTime(first(record, "observedTimeUnixNano", "observed_time_unix_nano")))
	r := rawSpan{attributes: a, resource: resource, Span: Span{
		Trace: readID(first(record, "traceId", "trace_id"), 16), Parent: readID(first(record, "spanId", "span_id"), 8), Start: at, End: at, Ord: ord,
	}}
	meta := a.object()
	r.ID = trace.HashID(r.Trace, r.Parent, at.String(), name, body.String(), string(meta))
	switch {
	case r.Parent != "" && r.Trace != "" && (name == detailsEvent || eventRoles[name] != ""):
		r.events = []event{{name, readAttributes(parsed(body))}}
		r.readCall()
		r.Kind = KindContent
		e.Spans = append(e.Spans, r.Span)
	case name == detailsEvent:
		r.Trace = r.ID
		e.add(r)
	default:
		r.readNames()
		e.Events = append(e.Events, Record{Service: r.Service, Conversation: r.Conversation, Event: trace.Event{
			ID: r.ID, Agent: r.Agent, At: at, Ord: int64(ord), Text: body.String(), Meta: meta,
			Kind: cmp.Or(name, strings.ToUpper(first(record, "severityText", "severity_text").Str), "log"),
		}})
	}
}
