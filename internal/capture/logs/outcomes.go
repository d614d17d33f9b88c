package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/config"
)

// Outcome is one row of a table of outcomes.
type Outcome struct {
	Line int
	// Conversation is Whet's id or the log's own name. Agent and Task may be "".
	Conversation, Agent, Task string
	Value                     float64
}

// otherNames are what a table of outcomes may call its columns, though a log would mean something else by them.
var otherNames = map[string][]string{
	"conversation": strings.Fields("id key conversationkey"),
	"outcome":      strings.Fields("score csat stars result passed success resolved"),
}

var verdictWords = map[string]float64{
	"pass": 1, "passed": 1, "success": 1, "yes": 1, "resolved": 1,
	"fail": 0, "failed": 0, "failure": 0, "no": 0, "unresolved": 0,
}

func (m FieldMap) outcomeRow(record gjson.Result) row {
	r := m.row(record)
	for name, others := range otherNames {
		for _, other := range others {
			i := slices.IndexFunc(r.others, func(p pair) bool { return fold(p.key) == other })
			if i >= 0 && !r.has(name) && m[name] == "" {
				r.values[name] = r.others[i].value
			}
		}
	}
	return r
}

// ReadOutcomes reads CSV, TSV or JSON records, and lists the rows that it cannot. A row with no outcome is passed over.
func ReadOutcomes(ctx context.Context, cfg *config.Config, name string, source io.Reader, m FieldMap) (
	outcomes []Outcome, report Report, err error) {
	f := &file{importer: newImporter(nil, cfg, Options{Map: m}, nil), ctx: ctx, name: name}
	f.isHeader = func(header gjson.Result) bool {
		r := m.outcomeRow(header)
		return r.has("conversation") && r.has("outcome")
	}
	done, err := f.open(source)
	defer done()
	if err != nil {
		return nil, f.report, err
	}
	if strings.TrimSpace(f.head) == "" {
		return nil, f.report, errors.New("the file is empty")
	}
	if f.table == nil && !f.sampled(f.isHeader) {
		return nil, f.report, fmt.Errorf("found no columns for a conversation and its outcome in %q; name them "+
			"conversation and outcome, or use --map conversation=COLUMN --map outcome=COLUMN",
			f.quote(firstLines(strings.TrimSpace(f.head), 1)[0]))
	}
	for r := range f.records() {
		row := m.outcomeRow(r.json)
		cell := row.get("outcome")
		value := number(cell)
		if word, ok := verdictWords[fold(cell.Str)]; ok {
			value = &word
		}
		switch conversation := row.label("conversation"); {
		case absent(cell):
			f.report.Ignored["no outcome"]++
		case value == nil:
			f.damaged(r.line, fmt.Sprintf("the outcome %q is not a number, nor pass or fail", f.quote(cell.String())))
		case conversation == "":
			f.damaged(r.line, "it names no conversation")
		default:
			outcomes = append(outcomes, Outcome{r.line, conversation, row.label("agent"), row.task(), *value})
		}
	}
	return outcomes, f.report, cmp.Or(ctx.Err(), errors.Unwrap(f.err))
}
