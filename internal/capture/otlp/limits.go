package otlp

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"

	"whet/internal/trace"
)

// shape lists those of a protobuf message's fields, by number, that decoding makes a value of its own for.
type shape map[protowire.Number]*shape

var (
	leaf, anyShape, keyValue shape
	spanShape                = shape{9: &keyValue, 11: {3: &keyValue}, 13: {4: &keyValue}, 15: &leaf}
	recordShape              = shape{5: &anyShape, 6: &keyValue}
)

func init() { // values nest, which an initialiser cannot say
	keyValue = shape{2: &anyShape}
	anyShape = shape{5: {1: &anyShape}, 6: {1: &keyValue}}
}

// requestOf is the shape of an export of spans or of log records.
func requestOf(item *shape) *shape {
	const formerScopes = 1000
	scoped := &shape{1: {3: &keyValue}, 2: item}
	return &shape{1: {1: {1: &keyValue, 3: {3: &leaf, 4: &leaf}}, 2: scoped, formerScopes: scoped}}
}

// census counts what a protobuf body holds, and builds none of it.
type census struct{ items, spans int }

func (c *census) walk(data []byte, s *shape, depth int) error {
	switch c.items++; {
	case s == &spanShape || s == &recordShape:
		if c.spans++; c.spans > trace.MaxMessages {
			return trace.ErrTooManySpans
		}
	case depth > trace.MaxDepth:
		return trace.ErrTooDeep
	case c.items > trace.MaxItems:
		return trace.ErrTooManyItems
	}
	for len(data) > 0 && s != &leaf {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return fmt.Errorf("not OTLP protobuf: %w", protowire.ParseError(size))
		}
		if inner := (*s)[number]; inner != nil && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			value, _ := protowire.ConsumeBytes(data[tag:])
			if err := c.walk(value, inner, depth+1); err != nil {
				return err
			}
		}
		data = data[size:]
	}
	return nil
}

// Encoding reads the body of a request in one encoding.
type Encoding struct {
	// Count refuses a body that is past a limit, or says how many items it has. It builds none of them.
	Count  func(body string) (items int, err error)
	Decode func(body string) (Export, error)
}

// The encodings of OTLP/HTTP.
var (
	JSON           = Encoding{countJSON, decodeJSON}
	TracesProtobuf = Encoding{countProtobuf(requestOf(&spanShape)), decodeTraces}
	LogsProtobuf   = Encoding{countProtobuf(requestOf(&recordShape)), decodeLogs}
)

func countProtobuf(request *shape) func(string) (int, error) {
	return func(body string) (int, error) {
		var c census
		err := c.walk(bytesOf(body), request, 0)
		return c.items + spanItems*c.spans + strings.Count(body, ","), err // attributes may hold JSON
	}
}

// A census does not look inside strings, so the messages and parts in those are counted as they are read.
const maxPieces = trace.MaxItems / 2

var errTooManyPieces = fmt.Errorf("the body is %w; send smaller batches",
	trace.Limit("over the limit of "+trace.Number(maxPieces)+" messages and parts of messages"))

// admit reports whether a span has room for n more messages or parts. What it has no room for stays text.
func (s *Span) admit(n int) bool {
	if s.pieces+n > trace.MaxMessages {
		return false
	}
	s.pieces += n
	return true
}

// list returns a value's elements, if the span has room for them.
func (s *Span) list(v gjson.Result) (items []gjson.Result, ok bool) {
	if v.IsArray() && !s.admit(int(v.Get("#").Int())) {
		return nil, false
	}
	return v.Array(), true
}

// decodeRequest is Decode, within the limit for a request.
func decodeRequest(doc gjson.Result) (Export, error) {
	e := Export{room: maxPieces}
	if e.decode(doc); e.Crowded() {
		return Export{}, errTooManyPieces
	}
	return e, nil
}

// spanItems is how many items take as much memory as a span with no attributes.
const spanItems = 8

// spanLists are the paths that Decode finds spans and log records under, as a count for each list.
var spanLists = []string{"spans.#", "data.#.spans.#",
	resourceSpans + ".#.[scopeSpans,scope_spans,instrumentationLibrarySpans].0.#.spans.#",
	resourceLogs + ".#.[scopeLogs,scope_logs].0.#.[logRecords,log_records].0.#"}

func countJSON(body string) (int, error) {
	items := strings.Count(body, ",")
	if err := trace.Bounded(body, trace.MaxItems); err != nil || items < trace.MaxMessages {
		return items, err
	}
	var spans int64
	var add func(_, counts gjson.Result) bool
	add = func(_, counts gjson.Result) bool {
		if spans += counts.Int(); counts.IsArray() {
			counts.ForEach(add)
		}
		return true
	}
	for _, path := range spanLists {
		add(gjson.Result{}, gjson.Get(body, path))
	}
	if spans > trace.MaxMessages {
		return items, trace.ErrTooManySpans
	}
	return items + spanItems*int(spans), nil
}
