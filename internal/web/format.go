package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/query"
	"whet/internal/trace"
)

// helpers return plain values, so that the templates escape all text. Only prose and report, which do so themselves,
// return markup.
var helpers = template.FuncMap{
	"count":   trace.Count[int],
	"number":  trace.Number[int],
	"big":     trace.Number[int64],
	"clip":    func(n int, s string) string { return trace.Printable(trace.Clip(s, n)) },
	"tail":    func(n int, s string) string { return trace.Printable(trace.ClipStart(s, n)) },
	"text":    trace.Printable,
	"words":   func(s any) string { return strings.ReplaceAll(fmt.Sprint(s), "_", " ") },
	"deref":   func(f *float64) float64 { return *f },
	"rate":    rate,
	"percent": percent,
	"usd":     usd,
	"figure":  figure,
	"ago":     ago,
	"stamp":   func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"parsed":  parsed,
	"indent":  indent,
	"members": members,
	"diff":    diffLines,
	"prose":   prose,
	"report":  report,

	"headline":  headline,
	"firstLine": func(s string) string { return strings.SplitN(s, "\n", 2)[0] },
	"thisWeek":  func(t time.Time) bool { return time.Since(t) < 7*24*time.Hour },

	"agentURL":  agentURL,
	"turnURL":   turnURL,
	"signalURL": signalURL,

	"meters":       meters,
	"failureChart": failureChart,
	"trendChart":   trendChart,
	"sparkline":    sparkline,
	"trialChart":   trialChart,
	"tuningChart":  tuningChart,
	"sweepChart":   sweepChart,
	"fixRateChart": fixRateChart,
}

func agentURL(name string) string { return "/agents/" + url.PathEscape(name) }

func turnURL(conversationID, turnID string) string {
	if turnID == "" {
		return "/conversations/" + url.PathEscape(conversationID)
	}
	return fmt.Sprintf("/conversations/%s?turn=%s#%[2]s", url.PathEscape(conversationID), url.QueryEscape(turnID))
}

func signalURL(s trace.Signal) string {
	address, _, _ := strings.Cut(turnURL(s.ConversationID, s.TurnID), "#")
	return address + "#" + s.ID
}

func rate(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

func percent(share float64) string {
	if share > 0 && share < 0.095 {
		return fmt.Sprintf("%.2g%%", 100*share)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func usd(amount *float64) string {
	switch {
	case amount == nil:
		return "cost unknown"
	case *amount > 0 && *amount < 0.1:
		return fmt.Sprintf("$%.4f", *amount)
	}
	return fmt.Sprintf("$%.2f", *amount)
}

// figure shortens a number, which may be a view's text.
func figure(value any) string {
	f, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	switch {
	case err != nil:
		return fmt.Sprint(value)
	case f >= 1000 && f < 1e15 || f <= -1000 && f > -1e15:
		return trace.Number(int64(f))
	}
	return strconv.FormatFloat(f, 'g', 4, 64)
}

func ago(t time.Time) string {
	switch since := time.Since(t); {
	case t.IsZero():
		return "not yet"
	case since < -time.Minute || since >= 14*24*time.Hour:
		return t.UTC().Format("2 Jan 2006")
	case since < time.Minute:
		return "just now"
	case since < time.Hour:
		return fmt.Sprintf("%d min ago", since/time.Minute)
	case since < 48*time.Hour:
		return fmt.Sprintf("%d h ago", since/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", since/(24*time.Hour))
	}
}

// parsed reads a view's time. NULL gives the zero time.
func parsed(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t
}

// indent lays out JSON, and leaves other text alone.
func indent(text string) string {
	var b bytes.Buffer
	if json.Indent(&b, []byte(text), "", "  ") != nil {
		return text
	}
	return b.String()
}

// members lists a JSON object's values by name.
func members(object string) (all []option) {
	for name, value := range gjson.Parse(object).ForEach {
		text := value.String()
		if value.Type == gjson.Number {
			text = figure(text)
		}
		all = append(all, option{text, name.String()})
	}
	return all
}

type diffLine struct{ Class, Text string }

// diffLines leaves out a unified diff's headers.
func diffLines(diff string) (lines []diffLine) {
	const headers = 3 // ---, +++ and the first @@
	for i, text := range strings.Split(strings.TrimSuffix(diff, "\n"), "\n") {
		if i >= headers && text != "" {
			lines = append(lines, diffLine{map[byte]string{'+': "added", '-': "removed"}[text[0]], text})
		}
	}
	return lines
}

type meter struct {
	Label, Used, Limit string
	Share              float64
}

func meters(s query.Spend) []meter {
	count := func(label string, used int64, limit *int64) meter {
		if limit == nil {
			return meter{Label: label, Used: trace.Number(used)}
		}
		return meter{label, trace.Number(used), trace.Number(*limit), rate(int(used), int(*limit))}
	}
	dollars := meter{Label: "This month", Used: usd(&s.MonthUSD)}
	if s.Unpriced > 0 {
		dollars.Used = "at most " + dollars.Used
	}
	if limit := s.Budget.MonthlyUSD; limit != nil {
		dollars.Limit = usd(limit)
		dollars.Share = s.MonthUSD / max(*limit, 1e-9)
	}
	return []meter{dollars, count("Calls today", s.DayCalls, s.Budget.DailyCalls), count("Tokens today", s.DayTokens, s.Budget.DailyTokens)}
}
