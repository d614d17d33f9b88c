package export

import (
	"bufio"
	"encoding/csv"
	"errors"
	"strconv"
	"strings"
	"unicode"

	"whet/internal/store"
)

func writeCSV(j *job) error {
	return j.eachView(func(v view) error {
		return j.create(v.name+".csv", func(w *bufio.Writer, wrote func()) error {
			_, _ = w.WriteString("\ufeff") // without it Excel reads Windows-1252; Flush reports a failure
			out := csv.NewWriter(w)
			err := errors.Join(out.Write(v.columns), j.eachRow(v, func(row store.Row) error {
				cells := make([]string, len(row.Values))
				for i, value := range row.Values {
					cells[i] = cell(value)
				}
				wrote()
				return out.Write(cells)
			}))
			out.Flush()
			return errors.Join(err, out.Error())
		})
	})
}

// cell spells a value so that no spreadsheet takes it for a formula.
func cell(value any) string {
	switch v := value.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case string:
		start := strings.TrimLeftFunc(v, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
		if strings.IndexAny(start, "=+-@＝＋－＠") == 0 || strings.IndexAny(v, "\t\r") == 0 {
			return "'" + v
		}
		return v
	}
	return ""
}
