package rig

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"testing"
)

func TestAFailedCheckIsAnErrorAndLeavesNoFolder(t *testing.T) {
	var used string
	err := inTempDir(func(dir string) error {
		used = dir
		Check(io.EOF)
		return nil
	})
	if _, gone := os.Stat(used); err == nil || err.Error() != "EOF" || !errors.Is(gone, fs.ErrNotExist) {
		t.Errorf("got %v, and of the folder %v", err, gone)
	}
}

func TestTheMedianLeavesItsRunsInOrder(t *testing.T) {
	runs := []int{9, 1, 5, 3}
	if got := Median(runs); got != 5 || Median(runs[1:]) != 3 || !slices.Equal(runs, []int{9, 1, 5, 3}) {
		t.Errorf("got %d of %v", got, runs)
	}
}
