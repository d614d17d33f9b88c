package api

import (
	"net/http"

	"whet/internal/capture/block"
)

func init() {
	register(func(rt *Router) { rt.Agent("POST /api/v1/agents/{agent}/permit", endpoint(rt.permit).serve) })
}

func (rt *Router) permit(r *http.Request) (any, error) {
	call, err := readBody[block.ToolCall](r)
	if err != nil {
		return nil, err
	}
	return rt.server.Permit(r.Context(), r.PathValue("agent"), call)
}
