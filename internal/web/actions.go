package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"whet/internal/app"
	"whet/internal/change"
	"whet/internal/prove/replay"
	"whet/internal/trace"
)

func (s site) addActions() {
	s.action("/changes/{id}/{verb}", s.decide)
	s.action("/changes", s.decideMany)
	s.action("/patterns/{id}/rule", func(r *http.Request) (string, error) {
		return s.addRule(r, trace.Change{PatternID: r.PathValue("id")})
	})
	s.action("/patterns/{id}/status", s.markPattern)
	s.action("/agents/{id}/rules", func(r *http.Request) (string, error) {
		return s.addRule(r, trace.Change{Agent: r.PathValue("id")})
	})
	s.action("/agents/{id}/settings", s.saveSettings)
	s.action("/agents/{id}/versions/{number}/restore", func(r *http.Request) (string, error) {
		number, err := versionNumber(r)
		if err == nil {
			_, err = s.Clerk().Restore(r.Context(), r.PathValue("id"), number, change.By{Reason: r.PostFormValue("reason")})
		}
		return agentURL(r.PathValue("id")) + "?done=restore", err
	})
	s.action("/turns/{id}/mark", func(r *http.Request) (string, error) {
		turn, err := s.Intake().MarkTurn(r.Context(), r.PathValue("id"), r.PostFormValue("thumbs"),
			r.PostFormValue("note"))
		return turnURL(turn.ConversationID, turn.ID), err
	})
	s.action("/turns/{id}/replay", func(r *http.Request) (string, error) {
		return s.replay(r, replay.Selection{Turns: []string{r.PathValue("id")}})
	})
	s.action("/turns/{id}/challenge", func(r *http.Request) (string, error) {
		report, err := s.Ask(app.ModelRun{}).Challenge(r.Context(), r.PathValue("id"))
		return "/reviews/" + report.ID, err
	})
	s.action("/changes/{id}/replay", func(r *http.Request) (string, error) {
		return s.replay(r, replay.Selection{ChangeID: r.PathValue("id")})
	})
}

// action adds a route for a form. do returns the page to show next.
func (s site) action(path string, do func(*http.Request) (string, error)) {
	s.guard("POST "+path, func(w http.ResponseWriter, r *http.Request) error {
		if err := r.ParseForm(); err != nil {
			return fmt.Errorf("%w: %w", trace.ErrInvalid, err)
		}
		next, err := do(r)
		if err = errors.Join(err, s.Refresh(r.Context())); err == nil {
			http.Redirect(w, r, next, http.StatusSeeOther)
		}
		return err
	})
}

// back is the page that sent r, with its filters and a confirmation.
func back(r *http.Request, done string) string {
	path, rest, _ := strings.Cut(cameFrom(r), "?")
	query, _ := url.ParseQuery(rest) // a filter that cannot be read is dropped
	query.Set("done", done)
	return path + "?" + query.Encode()
}

func (s site) addRule(r *http.Request, rule trace.Change) (string, error) {
	rule.Text = r.PostFormValue("text")
	_, err := s.Clerk().Add(r.Context(), change.Addition{Change: rule})
	return back(r, "rule"), err
}

// decideOne reads a decision from a form. One that decides several changes has a suffix on the fields of each.
func (s site) decideOne(r *http.Request, id, verb, suffix string) error {
	action, err := change.ActionNamed(verb)
	if err != nil {
		return err
	}
	_, err = s.Clerk().Decide(r.Context(), change.Decision{Action: action, ID: id,
		By: change.By{Reason: r.PostFormValue("reason")}, Text: r.PostFormValue("text" + suffix),
		Trial: change.Trial{NoHoldback: r.PostFormValue("no_trial"+suffix) != ""}})
	return err
}

func (s site) decide(r *http.Request) (string, error) {
	verb := r.PathValue("verb")
	return back(r, verb), s.decideOne(r, r.PathValue("id"), verb, "")
}

// decideMany decides each selected change on its own, so that one refusal does not stop the rest.
func (s site) decideMany(r *http.Request) (string, error) {
	verb, ids := r.PostFormValue("verb"), r.PostForm["id"]
	if len(ids) == 0 || verb != "approve" && verb != "reject" {
		return "", fmt.Errorf("%w: select at least one change to approve or reject", trace.ErrInvalid)
	}
	var refusals []error
	for _, id := range ids {
		if err := s.decideOne(r, id, verb, "."+id); err != nil {
			refusals = append(refusals, fmt.Errorf("%s: %w", id, err))
		}
	}
	if len(refusals) > 0 {
		return "", fmt.Errorf("%d of %d were decided, but not these:\n%w", len(ids)-len(refusals), len(ids), errors.Join(refusals...))
	}
	return back(r, verb), nil
}

func (s site) markPattern(r *http.Request) (string, error) {
	status := trace.PatternStatus(r.PostFormValue("status"))
	if !slices.Contains([]trace.PatternStatus{trace.PatternOpen, trace.PatternResolved, trace.PatternMuted}, status) {
		return "", fmt.Errorf("%w: the status must be open, resolved or muted", trace.ErrInvalid)
	}
	_, err := s.Patterns().Mark(r.Context(), r.PathValue("id"), status)
	return back(r, "status"), err
}

func (s site) replay(r *http.Request, o replay.Selection) (string, error) {
	o.Times = replay.DefaultTimes
	results, err := s.Replayer(nil).Replay(r.Context(), o)
	if len(results) == 0 {
		return "/replays", err
	}
	return "/replays?run=" + url.QueryEscape(results[0].RunID), err
}
