package main

import (
	"testing"

	"github.com/tidwall/gjson"
)

func TestMarking(t *testing.T) {
	const book task = `{"tool":{"name":"book"},"accepted":{"city":["New York"],"nights":["",2],"who":[{"ids":[[1,2]]}]}}`
	for arguments, want := range map[string]bool{
		`{"city":"new-york","who":{"ids":[1,2]}}`:              true,
		`{"city":"New York","nights":2.0,"who":{"ids":[1,2]}}`: true,
		`{"city":"New York","nights":"2","who":{"ids":[1,2]}}`: false,
		`{"city":"New York","who":{"ids":[2,1]}}`:              false,
		`{"city":"New York","who":{"ids":[1,2]},"type":1}`:     false,
		`{"who":{"ids":[1,2]}}`:                                false,
	} {
		if got := book.passes(gjson.Parse(`{"name":"book","arguments":` + quote(arguments) + `}`)); got != want {
			t.Errorf("%s: got %t", arguments, got)
		}
	}
}
