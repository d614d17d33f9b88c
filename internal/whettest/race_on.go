//go:build race

package whettest

// Race says whether the tests, and with them the binary, run under the race detector.
const Race = true
