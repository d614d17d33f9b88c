package logs

import (
	"slices"

	"github.com/tidwall/gjson"

	"whet/internal/capture/otlp"
	"whet/internal/trace"
)

var otel = Format{
	Name:   otlp.Source,
	Doc:    "OpenTelemetry traces and logs: OTLP JSON, Tempo, Jaeger, and spans as the SDKs print them",
	detect: func(f *file) bool { return f.sampled(otlp.IsExport) },
	read: spans(func(r gjson.Result) (otlp.Export, bool) {
		return otlp.Decode(r), otlp.IsExport(r)
	}),
}

// spanBytes is how much of a file is gathered for one transaction.
const spanBytes = 4 << 20

// spans reads a format whose records hold spans.
func spans(decode func(gjson.Result) (otlp.Export, bool)) func(*file) error {
	return func(f *file) error {
		var (
			intake   = otlp.Intake{Store: f.st, Redactor: f.redactor, Rows: f.newRows, Source: f.format.Name, Agent: f.agent}
			gathered []otlp.Span
			size     int
		)
		flush := func() {
			if added, err := intake.Add(f.ctx, gathered); err != nil {
				f.fail(err)
			} else {
				f.report.Added.Add(added)
			}
			gathered, size = nil, 0
		}
		for r := range f.records() {
			f.markAt(r, "")
			export, ok := decode(r.json)
			switch {
			case export.Crowded():
				f.damaged(r.line, tooManyParts)
				continue
			case !ok:
				f.damaged(r.line, "no spans in this record")
			case export.Rejected > 0:
				f.damaged(r.line, "a span without its trace id or span id")
			}
			for _, s := range export.Spans {
				if s.Kind == "" {
					f.ignore("span of other work")
				}
				f.unreadParts(s.Output)
				for _, m := range slices.Backward(s.Input) { // what is new since the last reply
					if m.Role == trace.RoleAssistant {
						break
					}
					f.unreadParts(m)
				}
			}
			intake.AddEvents(f.rows, export.Events, ParseEvent)
			gathered = append(gathered, export.Spans...)
			size += len(r.json.Raw)
			if size > spanBytes {
				flush()
			}
		}
		flush()
		return nil
	}
}
