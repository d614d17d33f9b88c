package api

import (
	"fmt"
	"net/http"
	"strconv"

	"whet/internal/query"
	"whet/internal/store"
	"whet/internal/trace"
)

func init() {
	register(func(rt *Router) {
		rt.Operator("GET /api/v1/status", endpoint(func(r *http.Request) (any, error) {
			return rt.server.Read().Status(r.Context())
		}).serve)
		rt.Operator("GET /api/v1/{view}", endpoint(rt.list).serve)
		rt.Operator("GET /api/v1/{view}/{id}", endpoint(rt.get).serve)
		rt.Agent("GET /api/v1/agents/{agent}/context", endpoint(rt.context).serve)
	})
}

const (
	defaultLimit = 100
	maxLimit     = 10_000
)

func (rt *Router) list(r *http.Request) (any, error) {
	selection := query.Selection{Where: map[string]string{}, Limit: defaultLimit}
	for name, values := range r.URL.Query() {
		switch n, err := strconv.Atoi(values[0]); {
		case name == "limit" && err == nil && n > 0 && n <= maxLimit:
			selection.Limit = n
		case name == "offset" && err == nil && n >= 0:
			selection.Offset = n
		case name == "limit" || name == "offset":
			return nil, fmt.Errorf("%w: limit is a number from 1 to %d, and offset one from 0", trace.ErrInvalid,
				maxLimit)
		default:
			selection.Where[name] = values[0]
		}
	}
	return rt.server.Read().List(r.Context(), r.PathValue("view"), selection)
}

func (rt *Router) get(r *http.Request) (any, error) {
	view, id := r.PathValue("view"), r.PathValue("id")
	rows, err := rt.server.Read().List(r.Context(), view, query.Selection{Where: map[string]string{"id": id}})
	return store.Only(rows, err, "id", id, "GET /api/v1/"+view)
}

func (rt *Router) context(r *http.Request) (any, error) {
	q := r.URL.Query()
	return rt.server.Briefer().Context(r.Context(), r.PathValue("agent"), q.Get("conversation"),
		trace.Recipient{User: q.Get("user"), Role: q.Get("role"), Channel: q.Get("channel")})
}
