package web

import (
	"cmp"
	"errors"
	"net/http"

	"whet/internal/app"
	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

func (s site) home(w http.ResponseWriter, r *http.Request) (err error) {
	ctx := r.Context()
	page := struct {
		URL              string
		Patterns         []trace.Pattern
		Waiting, Applied []app.ChangeDetail
	}{URL: s.URL}
	if page.Patterns, err = store.Patterns(ctx, s.Store, "1 ORDER BY status NOT IN ('open', 'regressed'), score DESC, id LIMIT 200"); err != nil {
		return err
	}
	changes, err := change.List(ctx, s.Store, "WHERE status IN ('proposed', 'applied') ORDER BY change.rowid")
	if err != nil {
		return err
	}
	for _, c := range changes {
		d, err := s.Change(ctx, c.ID, 0)
		if err != nil {
			return err
		}
		if c.Status == trace.ChangeProposed {
			page.Waiting = append(page.Waiting, d)
		} else {
			page.Applied = append(page.Applied, d)
		}
	}
	s.render(w, http.StatusOK, "home", page)
	return nil
}

func (s site) pattern(w http.ResponseWriter, r *http.Request) error {
	d, err := s.Pattern(r.Context(), r.PathValue("id"), 20)
	if err != nil {
		return err
	}
	page := struct {
		app.PatternDetail
		Tried []app.ChangeDetail
	}{PatternDetail: d}
	for _, c := range d.Changes {
		tried, err := s.Change(r.Context(), c.ID, 0)
		if err != nil {
			return err
		}
		page.Tried = append(page.Tried, tried)
	}
	s.render(w, http.StatusOK, "pattern", page)
	return nil
}

func (s site) conversation(w http.ResponseWriter, r *http.Request) error {
	c, err := store.Conversation(r.Context(), s.Store, r.PathValue("id"))
	if err != nil {
		return err
	}
	signals, err := store.Signals(r.Context(), s.Store, "WHERE conversation_id = ?", c.ID)
	if err != nil {
		return err
	}
	at := map[string][]trace.Signal{}
	for _, signal := range signals {
		place := cmp.Or(signal.ToolCallID, signal.CallID, signal.TurnID)
		at[place] = append(at[place], signal)
	}
	s.render(w, http.StatusOK, "conversation", struct {
		trace.Conversation
		Signals map[string][]trace.Signal
	}{c, at})
	return nil
}

func (s site) decide(w http.ResponseWriter, r *http.Request) error {
	_, err := s.Decide(r.Context(), r.PathValue("id"), r.PathValue("verb"),
		app.Decision{Approval: app.Approval{Text: r.PostFormValue("text")}, Reason: r.PostFormValue("reason")})
	return s.decided(w, r, err)
}

func (s site) addRule(w http.ResponseWriter, r *http.Request) error {
	_, err := s.AddRule(r.Context(), app.Rule{PatternID: r.PathValue("id"), Text: r.PostFormValue("text")})
	return s.decided(w, r, err)
}

func (s site) decided(w http.ResponseWriter, r *http.Request, err error) error {
	if err = errors.Join(err, s.Refresh(r.Context())); err == nil {
		http.Redirect(w, r, "/", http.StatusSeeOther)
	}
	return err
}
