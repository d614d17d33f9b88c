package whettest

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Server is a command that runs until it is stopped, such as `whet serve`.
type Server struct {
	t testing.TB
	// FirstLine is what it printed first, and URL the address in that.
	FirstLine, URL string
	Cmd            *exec.Cmd
	log            string
}

// Serve starts a server on a free loopback port. It is killed when the test ends.
func (w *Whet) Serve(args ...string) *Server {
	w.t.Helper()
	return w.Start(append([]string{"serve", "--json", "--listen", "127.0.0.1:0"}, args...)...)
}

// Local serves a handler in the test's own process, for Do and Open.
func Local(t testing.TB, handler http.Handler) *Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &Server{t: t, URL: server.URL}
}

// At is for Do and Open on a server that the test runs itself.
func At(t testing.TB, url string) *Server { return &Server{t: t, URL: url} }

// Start runs any command that first prints its URL as JSON.
func (w *Whet) Start(args ...string) *Server {
	w.t.Helper()
	cmd := w.Command(args...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		w.t.Fatal(err)
	}
	s := w.launch(cmd)
	s.FirstLine, _ = bufio.NewReader(stdout).ReadString('\n') // a line that is cut short is no JSON
	var first struct{ URL string }
	if json.Unmarshal([]byte(s.FirstLine), &first) != nil {
		w.t.Fatalf("the server printed %q; its log:\n%s", s.FirstLine, s.Log())
	}
	s.URL = first.URL
	return s
}

// Background starts a command that runs until it is stopped, and prints no URL.
func (w *Whet) Background(args ...string) *Server {
	w.t.Helper()
	return w.launch(w.Command(args...))
}

// launch starts a command with its stderr in a file. It is killed when the test ends.
func (w *Whet) launch(cmd *exec.Cmd) *Server {
	w.t.Helper()
	log, err := os.CreateTemp(w.t.TempDir(), "stderr")
	if err != nil {
		w.t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	s := &Server{t: w.t, Cmd: cmd, log: log.Name()}
	w.t.Cleanup(s.Kill)
	return s
}

// Log returns what the server has written to stderr.
func (s *Server) Log() string {
	data, _ := os.ReadFile(s.log)
	return string(data)
}

// Kill ends the server as kill -9 does.
func (s *Server) Kill() {
	_ = s.Cmd.Process.Kill() // it may have ended already
	_ = s.Cmd.Wait()
}

// Stop interrupts the server, and checks that it ends cleanly.
func (s *Server) Stop() {
	s.t.Helper()
	_ = s.Cmd.Process.Signal(os.Interrupt)
	if err := s.Cmd.Wait(); err != nil {
		s.t.Fatalf("the server ended with %v:\n%s", err, s.Log())
	}
}

// Response is an HTTP response that has been read.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

var client = &http.Client{
	Transport:     &http.Transport{DisableCompression: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Do sends a request. headers are names and values in turn.
func (s *Server) Do(method, path, body string, headers ...string) Response {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
		if headers[i] == "Host" {
			req.Host = headers[i+1]
		}
	}
	resp, err := client.Do(req)
	if err != nil {
		s.t.Fatalf("%v; the server's log:\n%s", err, s.Log())
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return Response{resp.StatusCode, resp.Header, string(data)}
}

// Stream is a response that is still coming.
type Stream struct {
	*bufio.Reader
	io.Closer
	t testing.TB
}

// Open posts a request, and returns its response unread.
func (s *Server) Open(path, body string) Stream {
	s.t.Helper()
	resp, err := http.Post(s.URL+path, "application/json", strings.NewReader(body)) //nolint:bodyclose // in Cleanup
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = resp.Body.Close() })
	return Stream{bufio.NewReader(resp.Body), resp.Body, s.t}
}

// Until reads whole lines until they hold text.
func (s Stream) Until(text string) (all string) {
	s.t.Helper()
	for !strings.Contains(all, text) {
		line, err := s.ReadString('\n')
		all += line
		if err != nil {
			s.t.Fatalf("%v before %q, after %q", err, text, all)
		}
	}
	return all
}

// Operator is Do with the operator's token.
func (s *Server) Operator(method, path, body string) Response {
	s.t.Helper()
	return s.Do(method, path, body, "Authorization", "Bearer "+OperatorToken)
}
