package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"time"

	"whet/internal/app"
	"whet/internal/config"
	"whet/internal/improve/sweep"
	"whet/internal/store"
	"whet/internal/trace"
)

func (s site) addPages() {
	page(s, "/{$}", "overview", s.overview)
	page(s, "/patterns", "patterns", func(v view) (app.Page[app.RankedPattern], error) {
		return s.RankedPatterns(v.ctx(), app.PatternFilter{Agent: v.agent(), Status: v.Get("status"), Severity: v.Get("severity"),
			Text: v.Get("q"), Sort: v.Get("sort")}, v.page())
	})
	page(s, "/patterns/{id}", "pattern", func(v view) (app.PatternStory, error) { return s.PatternStory(v.ctx(), v.id()) })
	page(s, "/inbox", "inbox", func(v view) (app.Page[app.ChangeDetail], error) {
		return s.Inbox(v.ctx(), v.agent(), cmp.Or(trace.ChangeStatus(v.Get("status")), trace.ChangeProposed), v.page())
	})
	page(s, "/changes/{id}", "change", func(v view) (app.ChangeDetail, error) { return s.Change(v.ctx(), v.id(), 8) })
	page(s, "/trials", "trials", func(v view) (app.Page[app.TrialOf], error) {
		return s.Trials(v.ctx(), v.agent(), v.Get("state"), v.page())
	})
	page(s, "/conversations", "conversations", s.conversations)
	page(s, "/conversations/{id}", "conversation", func(v view) (app.Transcript, error) {
		return s.Transcript(v.ctx(), v.id(), v.Get("turn"), v.page())
	})
	page(s, "/calls/{id}", "call", func(v view) (app.CallDetail, error) { return s.Call(v.ctx(), v.id()) })
	page(s, "/agents", "agents", func(v view) (app.Status, error) { return s.Status(v.ctx()) })
	page(s, "/agents/{id}", "agent", s.agent)
	page(s, "/agents/{id}/versions/{number}", "version", func(v view) (app.VersionDetail, error) {
		number, err := versionNumber(v.r)
		if err != nil {
			return app.VersionDetail{}, err
		}
		return s.Version(v.ctx(), v.id(), number)
	})
	page(s, "/activity", "activity", func(v view) (app.Page[app.Happening], error) {
		return s.Activity(v.ctx(), v.agent(), v.Get("kind"), v.page())
	})
	page(s, "/spend/{id}", "sent", func(v view) (app.Sent, error) { return s.Sent(v.ctx(), v.id()) })
	page(s, "/replays", "replays", func(v view) (app.Replays, error) { return s.Replays(v.ctx(), v.agent(), v.Get("run"), v.page()) })
	page(s, "/reviews", "reviews", s.list("reviews"))
	page(s, "/reviews/{id}", "review", func(v view) (store.Row, error) { return store.RowByID(v.ctx(), s.Store, "reviews", v.id()) })
	page(s, "/tunings", "tunings", s.list("tunings"))
	page(s, "/tunings/{id}", "tuning", func(v view) (app.TuningProgress, error) { return s.TuningProgress(v.ctx(), v.id()) })
	page(s, "/sweeps", "sweeps", s.sweeps)
	page(s, "/sweeps/{id}", "sweep", func(v view) (app.SweepProgress, error) { return s.SweepProgress(v.ctx(), v.id()) })
	s.guard("GET /turns/{id}", func(w http.ResponseWriter, r *http.Request) error {
		turn, err := store.Turn(r.Context(), s.Store, r.PathValue("id"))
		if err == nil {
			http.Redirect(w, r, turnURL(turn.ConversationID, turn.ID), http.StatusSeeOther)
		}
		return err
	})
}

func (s site) list(name string) func(view) (app.Page[store.Row], error) {
	return func(v view) (app.Page[store.Row], error) { return s.ListPage(v.ctx(), name, v.agent(), v.page()) }
}

func (s site) overview(v view) (app.Overview, error) {
	length := app.Recent
	if text := v.Get("range"); text == "all" {
		length = app.AllTime
	} else if text != "" {
		var err error
		if length, err = config.ParseDuration(text); err != nil || length <= 0 {
			return app.Overview{}, fmt.Errorf("%w: the range must be all, or a length such as 24h or 7d", app.ErrInvalid)
		}
	}
	return s.Overview(v.ctx(), v.agent(), length, v.page())
}

func (s site) conversations(v view) (none app.Page[app.ListedConversation], err error) {
	f := app.ConversationFilter{Agent: v.agent(), User: v.Get("user"), PatternID: v.Get("pattern"), Show: v.Get("show"), Text: v.Get("q")}
	for name, bound := range map[string]*time.Time{"from": &f.From, "to": &f.To} {
		if text := v.Get(name); text != "" {
			if *bound, err = parseTime(text); err != nil {
				return none, err
			}
		}
	}
	return s.Conversations(v.ctx(), f, v.page())
}

// inputTime is a time as a datetime-local field has it.
const inputTime = "2006-01-02T15:04:05.999"

func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{inputTime, "2006-01-02T15:04", time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%w: %q is not a time; write it like 2026-03-01T09:30", app.ErrInvalid, text)
}

func versionNumber(r *http.Request) (int64, error) {
	number, err := strconv.ParseInt(r.PathValue("number"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: a version is a number", app.ErrInvalid)
	}
	return number, nil
}

type sweepsPage struct {
	app.Page[store.Row]
	sweep.Observations
}

func (s site) sweeps(v view) (p sweepsPage, err error) {
	if p.Page, err = s.list("sweeps")(v); err == nil {
		p.Observations, err = s.SweepObservations(v.ctx())
	}
	return p, err
}

func (s site) downloadCall(w http.ResponseWriter, r *http.Request) error {
	d, err := s.Call(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": "call-" + d.Call.ID + ".json"}))
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	_ = enc.Encode(d) // the browser may have left
	return nil
}
