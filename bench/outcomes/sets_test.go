//go:build unix

package main

import (
	"testing"

	"github.com/tidwall/gjson"
)

func TestACallIsTheExpectedOneWhateverItsSpelling(t *testing.T) {
	expected := call{"book", gjson.Parse(`{"n":2,"legs":[{"id":"a"},{"id":"b"}],"summary":"x"}`)}
	for arguments, want := range map[string]bool{
		`{"legs":[{"id":"b","price":1},{"id":"a"}],"n":2.0}`: true,
		`{"legs":[{"id":"a"},{"id":"b"}],"n":3}`:             false,
		`{"legs":[{"id":"a"},{"id":"b"},{"id":"c"}],"n":2}`:  false,
	} {
		if expected.is(call{"book", gjson.Parse(arguments)}) != want {
			t.Errorf("%s: want %v", arguments, want)
		}
	}
}
