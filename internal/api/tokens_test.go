package api

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"whet/internal/app"
)

func TestBeyondLoopbackAgentsNeedTheirToken(t *testing.T) {
	rt := New(&app.Server{OperatorToken: "operator", AgentToken: "agent"})
	for _, path := range []string{"/proxy/reed/openai/v1/models", "/api/v1/agents/reed/context"} {
		req, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		rt.ServeHTTP(answer, req)
		if answer.Code != http.StatusUnauthorized {
			t.Errorf("%s without a token: status %d", path, answer.Code)
		}
		req.Header.Set("X-Whet-Token", "agent")
		if status, why := rt.checkAgent(req); status != 0 {
			t.Errorf("%s with the token: %s", path, why)
		}
	}
}
