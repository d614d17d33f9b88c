package otlp

import (
	"errors"
	"fmt"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"whet/internal/trace"
	"whet/internal/wire"
)

// DecodeJSON reads the body of a request in OTLP's JSON encoding.
func DecodeJSON(body []byte) (Export, error) {
	doc := gjson.ParseBytes(body)
	if trace.TooDeep(doc.Raw) {
		return Export{}, fmt.Errorf("the body is %w", trace.ErrTooDeep)
	}
	if len(body) > 0 && (!trace.ValidJSON(doc.Raw) || !doc.IsObject()) {
		return Export{}, errors.New("the body is not a JSON object")
	}
	if !IsExport(doc) && wire.First(doc, "resourceSpans", "resourceLogs").Exists() {
		return Export{}, errors.New("resourceSpans and resourceLogs must be lists")
	}
	return Decode(doc), nil
}

// DecodeTraces reads the protobuf body of a request to /v1/traces.
func DecodeTraces(body []byte) (Export, error) {
	return viaJSON(body, new(ptrace.ProtoUnmarshaler).UnmarshalTraces, new(ptrace.JSONMarshaler).MarshalTraces)
}

// DecodeLogs reads the protobuf body of a request to /v1/logs.
func DecodeLogs(body []byte) (Export, error) {
	return viaJSON(body, new(plog.ProtoUnmarshaler).UnmarshalLogs, new(plog.JSONMarshaler).MarshalLogs)
}

// viaJSON lets one reader serve both encodings, so that they cannot differ.
func viaJSON[T any](body []byte, unmarshal func([]byte) (T, error), marshal func(T) ([]byte, error)) (Export, error) {
	value, err := unmarshal(body)
	if err != nil {
		return Export{}, fmt.Errorf("the body is not OTLP protobuf: %w", err)
	}
	text, err := marshal(value)
	return Decode(gjson.ParseBytes(text)), err
}
