package webhook

import (
	"context"
	"fmt"
	"strings"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
)

// notice is one thing that needs a person.
type notice struct {
	Event config.WebhookEvent `json:"event"`
	// ID is that of the pattern or the change.
	ID    string `json:"id"`
	Agent string `json:"agent"`
	Title string `json:"title"`
	URL   string `json:"url,omitempty"`
}

// message has the text that Slack shows, and the same as data for other receivers.
type message struct {
	Text    string   `json:"text"`
	Notices []notice `json:"notices"`
}

// undelivered names each notice after its pattern. A title quotes logged text, so a pattern with a sensitive turn goes by its kind.
func undelivered(ctx context.Context, q store.Querier) ([]notice, error) {
	return store.All(ctx, q, func(n *notice) []any { return []any{&n.Event, &n.ID, &n.Agent, &n.Title} }, `
		SELECT event, subject, coalesce(c.agent, p.agent, ''), coalesce(nullif(iif(EXISTS (
			SELECT 1 FROM (SELECT turn_id FROM signal WHERE pattern_id = p.id ORDER BY at DESC LIMIT 1000)
				JOIN turn t ON t.id = turn_id WHERE t.sensitive
		), p.kind, p.title), ''), c.kind, '')
		FROM notice LEFT JOIN change c ON c.id = subject LEFT JOIN pattern p ON p.id = ifnull(c.pattern_id, subject)
		WHERE due IS NOT NULL ORDER BY event, p.score DESC, subject`)
}

var wordings = map[config.WebhookEvent]struct{ lead, page string }{
	config.CriticalPattern:  {"Critical pattern", "/patterns/"},
	config.RegressedPattern: {"A pattern is back", "/patterns/"},
	config.WaitingChange:    {"A change waits for approval", "/changes/"},
	config.AutomaticRevert:  {"A harmful change was reverted", "/changes/"},
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

// quoted keeps logged text from becoming a link, a mention or markup.
func quoted(text string) string {
	return "`" + escaper.Replace(trace.Printable(trace.OneLine(text))) + "`"
}

const maxLines = 10

func compose(notices []notice, dashboard string) message {
	var lines []string
	for i := range notices {
		n, wording := &notices[i], wordings[notices[i].Event]
		name := n.ID
		if dashboard != "" {
			n.URL = strings.TrimRight(dashboard, "/") + wording.page + n.ID
			name = "<" + n.URL + "|" + n.ID + ">"
		}
		lines = append(lines, fmt.Sprintf("*%s* in %s: %s (%s)", wording.lead, quoted(n.Agent), quoted(n.Title), name))
	}
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("And %d more.", len(notices)-maxLines))
	}
	return message{strings.Join(lines, "\n"), notices}
}
