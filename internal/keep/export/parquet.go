package export

import (
	"bufio"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"whet/internal/store"
)

// groupBytes bounds the text in one row group, which is held in memory.
const groupBytes = 32 << 20

func writeParquet(j *job) error {
	err := j.eachView(func(v view) error { return j.parquetFile(filepath.Join(v.name, "part-0.parquet"), v) })
	if err != nil {
		return err
	}
	return j.duckViews(false)
}

func (j *job) parquetFile(name string, v view) error {
	types, err := j.columnTypes(v)
	if err != nil {
		return err
	}
	group := parquet.Group{}
	for i, name := range v.columns {
		group[name] = parquet.Optional(parquetNodes[types[i]])
	}
	order := slices.Sorted(slices.Values(v.columns)) // a Group sorts its columns
	return j.create(name, func(w *bufio.Writer, wrote func()) error {
		out := parquet.NewWriter(w, parquet.NewSchema(v.name, group), parquet.Compression(&parquet.Zstd))
		size := 0
		err := j.eachRow(v, func(row store.Row) error {
			values := make(parquet.Row, len(order))
			for i, name := range v.columns {
				at, _ := slices.BinarySearch(order, name)
				values[at] = parquetValue(types[i], row.Values[i]).Level(0, 1, at)
				if values[at].IsNull() {
					values[at] = parquet.NullValue().Level(0, 0, at)
				}
				text, _ := row.Values[i].(string)
				size += 8 + len(text)
			}
			wrote()
			if _, err := out.WriteRows([]parquet.Row{values}); err != nil || size < groupBytes {
				return err
			}
			size = 0
			return out.Flush()
		})
		return errors.Join(err, out.Close())
	})
}

var parquetNodes = map[string]parquet.Node{
	"text":    parquet.String(),
	"integer": parquet.Int(64),
	"real":    parquet.Leaf(parquet.DoubleType),
	"time":    parquet.Timestamp(parquet.Millisecond),
}

// columnTypes gives each column a type. A view's computed columns declare none, so the
// name decides where it can, and a column then has one type in every export, even an empty one.
func (j *job) columnTypes(v view) ([]string, error) {
	types, err := store.Column[string](j.ctx, j.st, "SELECT lower(type) FROM pragma_table_info(?)", v.name)
	for i := 0; err == nil && i < len(types); i++ {
		switch name := v.columns[i]; {
		case name == "at" || strings.HasSuffix(name, "_at") || strings.HasSuffix(name, "_seen"):
			types[i] = "time"
		case parquetNodes[types[i]] != nil: // it is declared
		case strings.HasSuffix(name, "_usd"):
			types[i] = "real"
		case strings.HasSuffix(name, "_tokens") || strings.HasSuffix(name, "_ms") || strings.HasSuffix(name, "calls") || name == "http_status":
			types[i] = "integer"
		case name == "route": // it is the client's own JSON, of any type
			types[i] = "text"
		default:
			types[i], err = j.typeOfValues(v, name)
		}
	}
	return types, err
}

// typeOfValues goes by a column's first value. A whole number makes it real, since a later one may have a fraction.
func (j *job) typeOfValues(v view, column string) (string, error) {
	quoted := `"` + column + `"`
	kind, err := store.Value[string](j.ctx, j.st, "SELECT typeof("+quoted+")"+v.from+" AND "+quoted+" IS NOT NULL LIMIT 1", v.args...)
	switch {
	case kind == "integer" || kind == "real":
		return "real", nil
	case errors.Is(err, store.ErrNotFound):
		return "text", nil
	}
	return "text", err
}

func parquetValue(kind string, value any) parquet.Value {
	whole, isWhole := value.(int64)
	fraction, isFraction := value.(float64)
	switch {
	case value == nil:
	case kind == "text":
		return parquet.ValueOf(fmt.Sprint(value))
	case kind == "time":
		if t, err := time.Parse(time.RFC3339, fmt.Sprint(value)); err == nil {
			return parquet.Int64Value(t.UnixMilli())
		}
	case !isWhole && !isFraction:
	case kind == "integer":
		return parquet.Int64Value(whole + int64(fraction))
	default:
		return parquet.DoubleValue(float64(whole) + fraction)
	}
	return parquet.NullValue()
}
