// Package web is the dashboard: server-rendered pages that need no other host.
package web

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"time"

	"whet/internal/api"
	"whet/internal/app"
	"whet/internal/capture/proxy"
	"whet/internal/trace"
)

//go:embed pages assets
var files embed.FS

var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"count": trace.Count[int],
	"clip":  func(n int, s string) string { return trace.Clip(s, n) },
	"when":  func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") },
}).ParseFS(files, "pages/*.html"))

const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

type site struct {
	*app.Server
	router *api.Router
}

// Register adds the dashboard's routes.
func Register(router *api.Router, server *app.Server) {
	s := site{server, router}
	router.Public("GET /assets/", http.FileServerFS(files).ServeHTTP)
	router.Public("/signin", s.signIn)
	s.handle("GET /{$}", s.home)
	s.handle("GET /patterns/{id}", s.pattern)
	s.handle("GET /conversations/{id}", s.conversation)
	s.handle("POST /changes/{id}/{verb}", s.decide)
	s.handle("POST /patterns/{id}/rule", s.addRule)
}

// handle adds a route for the operator. An error becomes a page.
func (s site) handle(pattern string, h func(http.ResponseWriter, *http.Request) error) {
	s.router.Public(pattern, func(w http.ResponseWriter, r *http.Request) {
		switch status, why := s.router.CheckOperator(r); status {
		case 0:
			if err := h(w, r); err != nil {
				s.render(w, api.StatusOf(err), "error", err.Error())
			}
		case http.StatusUnauthorized:
			s.render(w, status, "signin", "")
		default:
			s.render(w, status, "error", why)
		}
	})
}

func (s site) render(w http.ResponseWriter, status int, page string, data any) {
	var body bytes.Buffer
	if err := pages.ExecuteTemplate(&body, page+".html", data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // the browser may have left
}

// signIn trades the token for a cookie, and takes it out of the address bar.
func (s site) signIn(w http.ResponseWriter, r *http.Request) {
	token := r.FormValue("token")
	if !s.router.IsOperatorToken(token) {
		s.render(w, http.StatusUnauthorized, "signin", "That is not this workspace's operator token.")
		return
	}
	http.SetCookie(w, &http.Cookie{Name: proxy.Cookie, Value: url.QueryEscape(token), Path: "/", HttpOnly: true,
		SameSite: http.SameSiteLaxMode, Secure: r.Header.Get("X-Forwarded-Proto") == "https", MaxAge: 30 * 24 * 3600})
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
