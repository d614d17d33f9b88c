package api

import (
	"errors"
	"net/http"

	"whet/internal/app"
	"whet/internal/store"
)

func init() {
	register(func(rt *Router) {
		rt.Operator("GET /api/v1/changes/{id}", endpoint(rt.showChange).serve)
		rt.Operator("POST /api/v1/changes/{id}/{verb}", endpoint(rt.decide).serve)
	})
}

func (rt *Router) showChange(r *http.Request) (any, error) {
	return rt.server.Read().ChangeRow(r.Context(), r.PathValue("id"))
}

func (rt *Router) decide(r *http.Request) (any, error) {
	decision, err := readBody[app.Decision](r)
	if err != nil {
		return nil, err
	}
	c, err := rt.server.Decide(r.Context(), r.PathValue("id"), r.PathValue("verb"), decision)
	if err := errors.Join(err, rt.server.Refresh(r.Context())); err != nil {
		return nil, err
	}
	return store.RowByID(r.Context(), rt.server.Store, "changes", c.ID)
}
