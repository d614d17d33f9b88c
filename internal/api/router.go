// Package api is Whet's HTTP surface: the routes, their tokens, and the JSON API.
package api

import (
	"crypto/subtle"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"whet/internal/app"
	"whet/internal/capture/proxy"
	"whet/internal/wire"
)

// Router sends each request to its handler, if it has the token that the route needs.
type Router struct {
	server *app.Server
	mux    *http.ServeMux
}

var routeSets []func(*Router)

// register adds routes to every Router. Each file of routes calls it.
func register(add func(*Router)) { routeSets = append(routeSets, add) }

// New returns a router with the proxy and the API.
func New(server *app.Server) *Router {
	rt := &Router{server: server, mux: http.NewServeMux()}
	rt.Public("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	for _, add := range routeSets {
		add(rt)
	}
	return rt
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The mux would clean the path, and the upstream must get it as it was sent.
	if strings.HasPrefix(r.URL.Path, proxy.Prefix) {
		if status, why := rt.checkAgent(r); status != 0 {
			proxy.WriteError(w, status, why)
		} else {
			rt.server.Proxy.ServeHTTP(w, r)
		}
		return
	}
	if wire.For(r.URL.Path) != nil && !rt.routes(r) {
		proxy.WriteError(w, http.StatusNotFound, "the base URL must name an agent and an upstream, as in /proxy/my-agent/openai/v1")
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	rt.mux.ServeHTTP(w, r)
}

func (rt *Router) routes(r *http.Request) bool {
	_, pattern := rt.mux.Handler(r)
	return pattern != ""
}

// Public adds a route that needs no token.
func (rt *Router) Public(pattern string, h http.HandlerFunc) { rt.mux.HandleFunc(pattern, h) }

// Agent adds a route for agents: ingest, and reading context.
func (rt *Router) Agent(pattern string, h http.HandlerFunc) { rt.guard(pattern, rt.checkAgent, h) }

// Operator adds a route that needs the operator token.
func (rt *Router) Operator(pattern string, h http.HandlerFunc) {
	rt.guard(pattern, rt.CheckOperator, h)
}

func (rt *Router) guard(pattern string, check func(*http.Request) (int, string), h http.HandlerFunc) {
	rt.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if status, why := check(r); status != 0 {
			writeError(w, status, why)
			return
		}
		h(w, r)
	})
}

func equal(given, token string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// IsOperatorToken reports whether token is the operator's.
func (rt *Router) IsOperatorToken(token string) bool { return equal(token, rt.server.OperatorToken) }

// CheckOperator returns 0 if the operator sent r, and else the status and the reason to refuse it with.
func (rt *Router) CheckOperator(r *http.Request) (status int, why string) {
	if why := rt.foreign(r); why != "" {
		return http.StatusForbidden, why
	}
	if rt.IsOperatorToken(bearer(r)) {
		return 0, ""
	}
	for _, cookie := range r.CookiesNamed(proxy.Cookie) {
		if token, _ := url.QueryUnescape(cookie.Value); rt.IsOperatorToken(token) {
			return 0, ""
		}
	}
	return http.StatusUnauthorized, "this needs the operator token, as `Authorization: Bearer TOKEN`; it is in the workspace's operator.token, or WHET_OPERATOR_TOKEN"
}

func (rt *Router) checkAgent(r *http.Request) (status int, why string) {
	token, isProxy := r.Header.Get("X-Whet-Token"), strings.HasPrefix(r.URL.Path, proxy.Prefix)
	switch {
	case equal(token, rt.server.AgentToken), rt.IsOperatorToken(token):
		return 0, ""
	case token != "":
		return http.StatusUnauthorized, "X-Whet-Token is not this server's agent token; it is in the workspace's agent.token, or WHET_AGENT_TOKEN"
	case !isProxy && rt.IsOperatorToken(bearer(r)): // on the proxy, that header is the provider's
		return 0, ""
	case !rt.server.Loopback:
		return http.StatusUnauthorized, "this server listens beyond loopback, so it needs the agent token in X-Whet-Token"
	}
	if why := rt.foreign(r); why != "" {
		return http.StatusForbidden, why + "; send the agent token in X-Whet-Token"
	}
	return 0, ""
}

// foreign says why r may come from a web page that is not Whet's, or returns "".
func (rt *Router) foreign(r *http.Request) string {
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || u.Host != r.Host {
			return "requests from another origin are refused"
		}
	}
	site := r.Header.Get("Sec-Fetch-Site")
	if (site == "cross-site" || site == "same-site") && (r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document") {
		return "requests from another origin are refused"
	}
	// A page can point its own name at loopback, and is then of the same origin.
	host := (&url.URL{Host: r.Host}).Hostname()
	if rt.server.Loopback && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return "this server listens on loopback and answers only to a loopback Host"
	}
	return ""
}
