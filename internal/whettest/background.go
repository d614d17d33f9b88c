package whettest

import "os"

// Background starts a command that runs until it is stopped, and prints no URL. It is killed when the test ends.
func (w *Whet) Background(args ...string) *Server {
	w.t.Helper()
	log, err := os.CreateTemp(w.t.TempDir(), "stderr")
	if err != nil {
		w.t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	s := &Server{t: w.t, Cmd: w.Command(args...), log: log.Name()}
	if s.Cmd.Stderr = log; s.Cmd.Start() != nil {
		w.t.Fatalf("whet %q did not start", args)
	}
	w.t.Cleanup(s.Kill)
	return s
}
