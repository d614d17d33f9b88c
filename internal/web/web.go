// Package web is the dashboard: server-rendered pages that need no other host.
package web

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"whet/internal/api"
	"whet/internal/capture/proxy"
	"whet/internal/model/llm"
	"whet/internal/prove/replay"
	"whet/internal/server"
)

//go:embed pages assets
var files embed.FS

// templates are parsed at the first request, so that no command pays for them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(helpers).ParseFS(files, "pages/*.html"))
})

const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

const (
	maxForm         = 4 << 20
	signedInSeconds = 30 * 24 * 3600
)

type site struct {
	*server.Server
	router *api.Router
}

// Register adds the dashboard's routes.
func Register(router *api.Router, srv *server.Server) {
	s := site{srv, router}
	router.Public("GET /assets/{file}", http.FileServerFS(files).ServeHTTP)
	router.Public("/signin", s.signIn)
	s.guard("POST /signout", signOut)
	s.guard("GET /calls/{id}/json", s.downloadCall)
	s.addPages()
	s.addActions()
	s.addChecks()
}

// guard adds a route for the operator. An error becomes a page.
func (s site) guard(pattern string, h func(http.ResponseWriter, *http.Request) error) {
	s.router.Public(pattern, func(w http.ResponseWriter, r *http.Request) {
		switch status, why := s.router.CheckOperator(r); status {
		case 0:
			r.Body = http.MaxBytesReader(w, r.Body, maxForm)
			if err := h(w, r); err != nil {
				v := s.view(r)
				v.Data = failure{err.Error(), cameFrom(r)}
				render(w, statusOf(err), "error", v)
			}
		case http.StatusUnauthorized:
			form := signInForm{Next: "/"}
			if r.Method == http.MethodGet {
				form.Next = r.URL.RequestURI()
			}
			render(w, status, "signin", view{Data: form})
		default:
			render(w, status, "error", view{Data: failure{Reason: why}})
		}
	})
}

// statusOf tells what the operator's settings rule out from a fault of the server.
func statusOf(err error) int {
	for _, refusal := range []error{replay.ErrNotRun, llm.ErrNoModel, llm.ErrNoConsent, llm.ErrSensitive, llm.ErrBudget} {
		if errors.Is(err, refusal) {
			return http.StatusConflict
		}
	}
	return api.StatusOf(err)
}

type failure struct{ Reason, Back string }

// page adds a route that shows the named template with what read returns.
func page[T any](s site, path, name string, read func(view) (T, error)) {
	s.guard("GET "+path, func(w http.ResponseWriter, r *http.Request) (err error) {
		v := s.view(r)
		if v.Data, err = read(v); err == nil {
			render(w, http.StatusOK, name, v)
		}
		return err
	})
}

func render(w http.ResponseWriter, status int, name string, v view) {
	var body bytes.Buffer
	if err := templates().ExecuteTemplate(&body, name+".html", v); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // the browser may have left
}

type signInForm struct {
	Next    string
	Refused bool
}

// signIn trades the token for a cookie, and takes it out of the address bar.
func (s site) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	token := strings.TrimSpace(r.FormValue("token"))
	next := localPath(r.FormValue("next"))
	if !s.router.IsOperatorToken(token) {
		render(w, http.StatusUnauthorized, "signin", view{Data: signInForm{next, token != ""}})
		return
	}
	setCookie(w, r, url.QueryEscape(token), signedInSeconds)
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func signOut(w http.ResponseWriter, r *http.Request) error {
	setCookie(w, r, "", -1)
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{Name: proxy.Cookie, Value: value, Path: "/", HttpOnly: true,
		SameSite: http.SameSiteLaxMode, Secure: r.Header.Get("X-Forwarded-Proto") == "https", MaxAge: seconds})
}

// localPath keeps only the path and query of an address, so that a redirect stays on this site.
func localPath(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "/"
	}
	local := &url.URL{Path: u.Path, RawPath: u.RawPath, RawQuery: u.RawQuery}
	return "/" + strings.TrimLeft(local.RequestURI(), "/")
}

// cameFrom is the page whose form sent r.
func cameFrom(r *http.Request) string { return localPath(r.Referer()) }
