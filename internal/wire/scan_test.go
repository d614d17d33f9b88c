package wire

import (
	"reflect"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

func FuzzMembers(f *testing.F) {
	for _, seed := range []string{`{}`, ` [ ] `, `{"a":"\\","b\"":[1,{"c":"]}\""}] , "d" : -1.5e3,"e":null}`,
		`[true,"",[[]],{"\u0061":"\\\""}]`, `{"a":[1,"b`, `{"a"`, `[1,]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		root := gjson.Parse(text)
		var got, want []gjson.Result
		for key, value := range members(root) {
			if at := value.Index; text[at:at+len(value.Raw)] != value.Raw && gjson.Valid(text) {
				t.Errorf("%q is not at %d", value.Raw, at)
			}
			got = append(got, gjson.Result{Str: key.Str}, value)
		}
		if !trace.ValidJSON(text) || root.Type != gjson.JSON {
			return
		}
		for key, value := range root.ForEach {
			want = append(want, gjson.Result{Str: key.Str}, value)
			if whole, onwards := field(text, key.Str), fieldOnwards(text, key.Str); root.IsObject() && whole.IsArray() &&
				(onwards.Index != whole.Index || !reflect.DeepEqual(elements(onwards), elements(whole))) {
				t.Errorf("%q is %#v, and onwards %#v", key.Str, whole, onwards)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, and gjson %#v", got, want)
		}
	})
}
