package logs

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

var absentWords = []string{"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none", "nil", `\n`}

// absent reports whether v says, in one of the usual ways, that there is no value.
func absent(v gjson.Result) bool {
	return slices.Contains(absentWords, strings.ToLower(strings.TrimSpace(v.String())))
}

var (
	ornaments    = strings.NewReplacer("$", "", "USD", "", "ms", "", " ", "", "\u00a0", "", "\u202f", "", "'", "", "’", "", "_", "", "−", "-")
	commaGroups  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`)
	decimalComma = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?$`)
	pointGroups  = regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+$`)
)

// number reads a number that may be written as a string or a truth value. It is nil if there is none.
func number(v gjson.Result) *float64 {
	if v.IsBool() || v.Type == gjson.Number && !math.IsInf(v.Num, 0) {
		return new(v.Float())
	}
	text := ornaments.Replace(strings.TrimSpace(v.Str))
	switch {
	case text == "":
		return nil
	case strings.EqualFold(text, "true"):
		text = "1"
	case strings.EqualFold(text, "false"):
		text = "0"
	case decimalComma.MatchString(text): // as a turn's cost or reward, 1,125 is no thousand
		text = strings.NewReplacer(".", "", ",", ".").Replace(text)
	case commaGroups.MatchString(text):
		text = strings.ReplaceAll(text, ",", "")
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return nil
	}
	return &n
}

// integer is number for a count, in which a point or a comma before three digits groups thousands.
func integer(v gjson.Result) *int64 {
	if text := ornaments.Replace(v.Str); commaGroups.MatchString(text) {
		v = textValue(strings.ReplaceAll(text, ",", ""))
	} else if pointGroups.MatchString(text) {
		v = textValue(strings.ReplaceAll(text, ".", ""))
	}
	if n := number(v); n != nil && math.Abs(*n) < 1<<53 {
		return new(int64(math.Round(*n)))
	}
	return nil
}

// DateOrder says how to read 01/02/2026. With the zero value, such a date is an error.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

var (
	numericDate = regexp.MustCompile(`^(\d{4}|\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d?)(?:[T_, ]+(.*))?$`)
	wordDate    = regexp.MustCompile(`^(?:[A-Za-z]+,? )??(\d\d?[-/ ][A-Za-z]{3,9},?[-/ ](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d\d?,? \d{4})(?:[,: ]+(?:at )?(.*))?$`)
	wordLayouts = []string{"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan 06"}
	clock       = regexp.MustCompile(`^(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([AP]M)? ?(?:Z|UTC|GMT)? ?(?:([-+])(\d\d?):?(\d\d)?)?(?: UTC| ?\(.*\)|\[.*\])?$`)
	// Zone names are left out: Go reads one that it does not know as UTC.
	otherLayouts = []string{"20060102T150405Z0700", "20060102T150405", "20060102150405", "20060102", time.ANSIC, "Mon Jan _2 15:04:05 UTC 2006"}
)

// parseTime reads a time that a program wrote.
func parseTime(v gjson.Result) (time.Time, error) { return DateOrder("").parse(v) }

// parse reads a date, taken as UTC if it has no zone, a Unix time in any unit,
// or a spreadsheet's day number. An absent one is the zero time.
func (o DateOrder) parse(v gjson.Result) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, v.Str); err == nil {
		return t.UTC(), nil
	}
	if absent(v) {
		return time.Time{}, nil
	}
	text := trace.OneLine(v.String())
	day, rest := "", ""
	if m := numericDate.FindStringSubmatch(text); m != nil {
		if day, rest = o.date(m), m[5]; day == "" {
			return time.Time{}, fmt.Errorf("the date %q could have its day or its month first; say which with --dates dmy or --dates mdy", trace.Clip(text, 40))
		}
	} else if m := wordDate.FindStringSubmatch(text); m != nil {
		for _, layout := range wordLayouts {
			if t, err := time.Parse(layout, strings.NewReplacer("-", " ", "/", " ", ",", "").Replace(m[1])); err == nil {
				day, rest = t.Format("2006-1-2"), m[2]
			}
		}
	}
	if t, err := time.Parse("2006-1-2", day); err == nil {
		if since, ok := sinceMidnight(rest); ok {
			return t.Add(since), nil
		}
	}
	for _, layout := range otherLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), nil
		}
	}
	switch n := number(v); {
	case n != nil && *n >= 1e8 && *n < 1e20:
		ms := *n * 1000
		for ms >= 1e14 {
			ms /= 1000
		}
		return time.UnixMilli(int64(math.Round(ms))).UTC(), nil
	case n != nil && *n >= 36526 && *n < 73051: // the years 2000 to 2099
		return time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC).Add(time.Duration(math.Round(*n*86400)) * time.Second), nil
	}
	return time.Time{}, fmt.Errorf("cannot read the time %q; write it like 2026-03-01T09:30:00Z", trace.Clip(text, 40))
}

// date respells a match of numericDate as year-month-day, or returns "" if it is ambiguous.
func (o DateOrder) date(m []string) string {
	first, second, last := m[1], m[3], m[4]
	if len(first) == 4 {
		return first + "-" + second + "-" + last
	}
	if len(last) == 2 {
		last = "20" + last
	}
	if o == "" {
		o = orderOf(m)
	}
	if o == "" && strings.TrimPrefix(first, "0") != strings.TrimPrefix(second, "0") {
		return ""
	}
	if o == DayFirst {
		first, second = second, first
	}
	return last + "-" + first + "-" + second
}

// orderOf returns the order that a match of numericDate gives away, if any.
func orderOf(m []string) DateOrder {
	switch {
	case m == nil || len(m[1]) == 4:
	case digits(m[3]) > 12:
		return MonthFirst
	case digits(m[1]) > 12 || m[2] == ".":
		return DayFirst
	}
	return ""
}

// dateOrder returns the order that was asked for, or else one that the file's first records give away.
func (f *file) dateOrder() DateOrder {
	order := f.opts.Dates
	for i := 0; order == "" && i < len(f.sample); i++ {
		order = orderOf(numericDate.FindStringSubmatch(f.opts.Map.row(f.sample[i].json).label("timestamp")))
	}
	return order
}

// digits reads what a pattern matched as digits, or as nothing.
func digits(s string) time.Duration {
	n, _ := strconv.Atoi(s)
	return time.Duration(n)
}

// sinceMidnight reads a time of day as the time since that day began in UTC.
func sinceMidnight(text string) (time.Duration, bool) {
	m := clock.FindStringSubmatch(strings.ToUpper(text))
	if m == nil || digits(m[1]) > 24 || digits(m[2]) > 59 || digits(m[3]) > 60 {
		return 0, text == ""
	}
	hour := digits(m[1])
	if m[5] != "" {
		hour %= 12
	}
	if m[5] == "PM" {
		hour += 12
	}
	zone := digits(m[7])*time.Hour + digits(m[8])*time.Minute
	if m[6] == "-" {
		zone = -zone
	}
	return hour*time.Hour + digits(m[2])*time.Minute + digits(m[3])*time.Second + digits((m[4] + "000000000")[:9]) - zone, true
}
