package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

var severities = []trace.Severity{trace.Critical, trace.Warning, trace.Info}

// Report is what one review, audit or challenge found.
type Report struct {
	ID    string    `json:"id"`
	Agent string    `json:"agent"`
	At    time.Time `json:"at"`
	Kind  string    `json:"kind"`
	// Turns counts the turns that it covers, and Checked those of them that a model read.
	Turns       int       `json:"turns"`
	Checked     int       `json:"turns_checked_by_model"`
	Critical    int       `json:"critical"`
	Warnings    int       `json:"warnings"`
	Suggestions int       `json:"suggestions"`
	Findings    []Finding `json:"findings"`
	// Voided counts the model's findings whose quote was not in the text.
	Voided     int      `json:"voided"`
	NotChecked []string `json:"not_checked"`
	// Withheld counts the turns that metadata marks sensitive, and that no model was shown.
	Withheld int `json:"turns_withheld"`
	// Failed means that a model call failed, so that having no findings is no pass.
	Failed bool `json:"failed"`
}

// Finding is one entry of a report.
type Finding struct {
	Kind           string         `json:"kind"`
	Severity       trace.Severity `json:"severity"`
	Source         string         `json:"source"`
	Issue          string         `json:"issue"`
	Quote          string         `json:"quote,omitempty"`
	ConversationID string         `json:"conversation_id,omitempty"`
	TurnID         string         `json:"turn_id,omitempty"`
	CallID         string         `json:"call_id,omitempty"`
	ChangeID       string         `json:"change_id,omitempty"`
	// Decisive marks the step at which a conversation failed. Cause and Remedy are a model's.
	Decisive bool   `json:"decisive,omitempty"`
	Cause    string `json:"cause,omitempty"`
	Remedy   string `json:"remedy,omitempty"`
}

func newReport(agent, kind string) Report {
	return Report{ID: trace.NewID(), Agent: agent, At: time.Now().UTC().Truncate(time.Second), Kind: kind, Findings: []Finding{}, NotChecked: []string{}}
}

func findingOf(s trace.Signal) Finding {
	quote, why, _ := strings.Cut(s.Evidence, whyMark)
	f := Finding{Kind: s.Kind, Severity: s.Severity, Source: s.Source, Issue: cmp.Or(why, s.Detail.Summary),
		Quote: trace.Clip(quote, 400), ConversationID: s.ConversationID, TurnID: s.TurnID, CallID: s.CallID,
		Decisive: s.Detail.Decisive}
	if s.Reader() == trace.ByModel && s.Detail.Cause != trace.CauseJudged {
		f.Cause, f.Remedy = s.Detail.Summary, s.Detail.Remedy.Said
	}
	return f
}

func (r *Report) skip(format string, args ...any) {
	// A model's refusal may bring its own full stop.
	r.NotChecked = append(r.NotChecked, strings.TrimRight(fmt.Sprintf(format, args...), ".")+".")
}

// save counts the findings and stores the report, together with whatever also commits.
func (r *Report) save(ctx context.Context, env consult.Env, also func(*store.Tx) error) error {
	r.Critical = len(r.of(trace.Critical))
	r.Warnings = len(r.of(trace.Warning))
	r.Suggestions = len(r.of(trace.Info))
	var sources []string
	for _, f := range r.Findings {
		sources = append(sources, f.ConversationID)
	}
	return env.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		err := tx.Run(ctx, `INSERT INTO review (id, agent, at, kind, critical, warnings, suggestions, markdown, json)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`, r.ID, r.Agent, r.At.UnixMilli(), r.Kind,
			r.Critical, r.Warnings, r.Suggestions, r.Markdown(), consult.JSON(r))
		if err == nil && also != nil {
			err = also(tx)
		}
		if err != nil {
			return err
		}
		return tx.Run(ctx, `INSERT OR IGNORE INTO review_source (conversation_id, review_id)
			SELECT value, ? FROM json_each(?) WHERE value <> ''`, r.ID, store.List(sources))
	})
}

func (r *Report) of(severity trace.Severity) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity != severity })
}
