package logs

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// DateOrder says how to read 01/02/2026. With the zero value, such a date is an error.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

var (
	numericDate = regexp.MustCompile(`^(\d{4}|\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d?)(?:[T_, ]+(.*))?$`)
	wordDate    = regexp.MustCompile(`^(?:[A-Za-z]+,? )??(\d\d?[-/ ][A-Za-z]{3,9},?[-/ ](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d\d?,? \d{4})` +
		`(?:[,: ]+(?:at )?(.*))?$`)
	datePunctuation = strings.NewReplacer("-", " ", "/", " ", ",", "")
	wordLayouts     = []string{"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan 06"}
	clock           = regexp.MustCompile(`^(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([AP]M)?` +
		` ?(?:Z|UTC|GMT)? ?(?:([-+])(\d\d?):?(\d\d)?)?(?: UTC| ?\(.*\)|\[.*\])?$`)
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
	day, rest, err := o.splitDate(text)
	if err != nil {
		return time.Time{}, err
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
	if t, ok := numericTime(v); ok {
		return t, nil
	}
	return time.Time{}, fmt.Errorf("cannot read the time %q; write it like 2026-03-01T09:30:00Z", trace.Clip(text, 40))
}

// splitDate returns the date that text starts with, as year-month-day or else "", and what follows it.
func (o DateOrder) splitDate(text string) (day, rest string, err error) {
	if m := numericDate.FindStringSubmatch(text); m != nil {
		day = o.date(m)
		if day == "" {
			err = fmt.Errorf("the date %q could have its day or its month first; say which with --dates dmy or --dates mdy", trace.Clip(text, 40))
		}
		return day, m[5], err
	}
	if m := wordDate.FindStringSubmatch(text); m != nil {
		for _, layout := range wordLayouts {
			if t, err := time.Parse(layout, datePunctuation.Replace(m[1])); err == nil {
				return t.Format("2006-1-2"), m[2], nil
			}
		}
	}
	return "", "", nil
}

// numericTime reads a Unix time, whose size tells its unit, or a spreadsheet's day number.
func numericTime(v gjson.Result) (time.Time, bool) {
	const firstDay, endDay = 36526, 73051 // a spreadsheet's years 2000 to 2099
	switch n := number(v); {
	case n == nil:
	case *n >= 1e8 && *n < 1e20:
		ms := *n * 1000
		for ms >= 1e14 { // past the year 5000, so the unit is smaller
			ms /= 1000
		}
		return time.UnixMilli(int64(math.Round(ms))).UTC(), true
	case *n >= firstDay && *n < endDay:
		dayZero := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
		return dayZero.Add(time.Duration(math.Round(*n*86400)) * time.Second), true
	}
	return time.Time{}, false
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
	if m == nil {
		return 0, text == ""
	}
	hour := digits(m[1])
	minute := digits(m[2])
	second := digits(m[3])
	if hour > 24 || minute > 59 || second > 60 {
		return 0, false
	}
	switch m[5] {
	case "AM":
		hour %= 12
	case "PM":
		hour = hour%12 + 12
	}
	nanoseconds := digits((m[4] + "000000000")[:9])
	zone := digits(m[7])*time.Hour + digits(m[8])*time.Minute
	if m[6] == "-" {
		zone = -zone
	}
	return hour*time.Hour + minute*time.Minute + second*time.Second + nanoseconds - zone, true
}
