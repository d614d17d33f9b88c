package api

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"

	"whet/internal/capture/proxy"
)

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
	return http.StatusUnauthorized, "this needs the operator token, as `Authorization: Bearer TOKEN`; " +
		"it is in the workspace's operator.token, or WHET_OPERATOR_TOKEN"
}

// checkAgent is CheckOperator for the routes of agents, which need no token on loopback.
func (rt *Router) checkAgent(r *http.Request) (status int, why string) {
	token := r.Header.Get("X-Whet-Token")
	isProxy := strings.HasPrefix(r.URL.Path, proxy.Prefix)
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

var sameOrigin = http.NewCrossOriginProtection()

// foreign says why r may come from a web page that is not Whet's, or returns "".
func (rt *Router) foreign(r *http.Request) string {
	// Every GET is tested as a write would be, since one can pin a conversation or reach a provider.
	asWrite := &http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}
	followsLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	if !followsLink && sameOrigin.Check(asWrite) != nil {
		return "requests from another origin are refused"
	}
	// A page can point its own name at loopback, and is then of the same origin.
	host := (&url.URL{Host: r.Host}).Hostname()
	if rt.server.Loopback && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return "this server listens on loopback and answers only to a loopback Host"
	}
	return ""
}
