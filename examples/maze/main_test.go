package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"whet/examples/maze/maze"
)

func TestTheShortestKnownRouteIsTaken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "knowledge")
	t.Setenv("WHET_KNOWLEDGE", path)
	if route := knownRoute(); route != nil {
		t.Errorf("with no file: %v", route)
	}
	if err := os.WriteFile(path, []byte("route 1,1 2,1 3,1\ndoors are slow\nroute 1,1 1,2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if route := knownRoute(); !slices.Equal(route, []maze.Cell{{X: 1, Y: 1}, {X: 1, Y: 2}}) {
		t.Errorf("got %v", route)
	}
}
