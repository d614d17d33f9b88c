package web

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"whet/internal/query"
)

// view is what every template gets: the request, whose URL holds the filters, and the page's own Data.
type view struct {
	r *http.Request
	// Totals is nil for a visitor who has not signed in.
	Totals *query.Totals
	Origin string
	Data   any
}

func (s site) view(r *http.Request) view {
	totals, _ := s.Read().Totals(r.Context(), "") // the page's own reads report a failing store
	return view{r: r, Totals: &totals, Origin: s.URL}
}

func (v view) ctx() context.Context { return v.r.Context() }
func (v view) id() string           { return v.r.PathValue("id") }
func (v view) agent() string        { return v.Get("agent") }

const maxPage = 1000

func (v view) page() int {
	n, _ := strconv.Atoi(v.Get("page"))
	return min(max(n, 1), maxPage)
}

// Get returns a filter.
func (v view) Get(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }

// With returns this page's address with one filter changed, at the start of its list.
func (v view) With(name, value string) string {
	query := v.r.URL.Query()
	for key := range query {
		if key == "page" || key == "done" || key == "turn" || key == name || query.Get(key) == "" {
			query.Del(key)
		}
	}
	if value != "" {
		query.Set(name, value)
	}
	return (&url.URL{Path: v.r.URL.Path, RawPath: v.r.URL.RawPath, RawQuery: query.Encode()}).RequestURI()
}

type link struct {
	Label, URL string
	Current    bool
	Count      int
}

// Sections is the main navigation.
func (v view) Sections() []link {
	var links []link
	add := func(label, path string, count int, below ...string) {
		section, _, _ := strings.Cut(strings.TrimPrefix(v.r.URL.Path, "/"), "/")
		l := link{label, path, "/"+section == path, count}
		for _, other := range below {
			l.Current = l.Current || section == other
		}
		links = append(links, l)
	}
	add("Overview", "/", 0)
	add("Outcomes", "/outcomes", 0)
	add("Patterns", "/patterns", 0)
	add("Checks", "/checks", 0)
	add("Inbox", "/inbox", v.Totals.Waiting, "changes")
	add("Trials", "/trials", 0)
	add("Conversations", "/conversations", 0, "calls")
	add("Agents", "/agents", 0)
	add("Activity", "/activity", 0, "spend")
	add("Reviews", "/reviews", 0)
	add("Replays", "/replays", 0)
	add("Tunings", "/tunings", 0)
	add("Sweeps", "/sweeps", 0)
	return links
}

// Tabs are links that set one filter. choices are values and labels in turn.
func (v view) Tabs(name string, choices ...string) (tabs []link) {
	for i := 0; i < len(choices); i += 2 {
		tabs = append(tabs, link{Label: choices[i+1], URL: v.With(name, choices[i]), Current: v.Get(name) == choices[i]})
	}
	return tabs
}

type option struct{ Value, Label string }

type menu struct {
	Name, Label, Value string
	Options            []option
}

// Menu is a select for one filter. choices are values and labels in turn.
func (v view) Menu(name, label string, choices ...string) menu {
	m := menu{Name: name, Label: label, Value: v.Get(name)}
	for i := 0; i < len(choices); i += 2 {
		m.Options = append(m.Options, option{choices[i], choices[i+1]})
	}
	return m
}

// AgentMenu is the filter by agent.
func (v view) AgentMenu() menu {
	m := v.Menu("agent", "Agent", "", "All agents")
	for _, name := range v.Totals.Agents {
		m.Options = append(m.Options, option{name, name})
	}
	return m
}

type pager struct {
	Number         int
	Previous, Next string
}

// Pager links to the pages on either side.
func (v view) Pager(number int, more bool) pager {
	p := pager{Number: number}
	if number > 1 {
		p.Previous = v.With("page", strconv.Itoa(number-1))
	}
	if more {
		p.Next = v.With("page", strconv.Itoa(number+1))
	}
	return p
}

// confirmations are fixed, so that no link can put words on a page.
var confirmations = map[string]string{
	"approve":  "Approved. Its page says whether it has reached the agent.",
	"reject":   "Rejected.",
	"revert":   "Reverted. Running conversations keep what they were given.",
	"edit":     "The edit is saved, and waits for approval.",
	"rule":     "The rule is applied.",
	"check":    "The check is watching. The next cycle tries it on past conversations too.",
	"block":    "It blocks from the next call on.",
	"remove":   "Removed. It no longer holds, from the next call on.",
	"watch":    "It only watches now.",
	"restore":  "Restored, as a new version.",
	"status":   "The pattern's status is changed.",
	"settings": "Saved to whet.yaml, and in force.",
}

// Done confirms the action that led here.
func (v view) Done() string { return confirmations[v.Get("done")] }

type head struct {
	view
	Title string
}

// Titled is the layout's data.
func (v view) Titled(title string) head { return head{v, title} }
