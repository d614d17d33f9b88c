package trace

import (
	"strings"
	"testing"
)

func TestValidJSONIsBoundedInDepthAndNotInSize(t *testing.T) {
	nest := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	brackets := strings.Repeat("[", 2*MaxDepth)
	for text, want := range map[string]bool{
		nest(MaxDepth):     true,
		nest(MaxDepth + 1): false,
		"[" + strings.Repeat("{},", 2*MaxDepth) + "0]": true,
		`["` + brackets + `"]`:                         true,
		`["\"` + brackets + `"]`:                       true,
		`["\\",` + nest(MaxDepth) + `]`:                false,
		`["` + brackets:                                false,
	} {
		if ValidJSON(text) != want {
			t.Errorf("%.20s…: want %v", text, want)
		}
	}
}
