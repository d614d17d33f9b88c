package main

import (
	"flag"
	"runtime"
	"strconv"
	"testing"

	"whet/internal/whettest"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for processes and timers. The command line is parsed later, and still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	whettest.Main(m)
}
