package trace

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"
)

// ArmsJSON writes a pin's arms as a JSON object with sorted keys, or "" if there are none.
// It runs twice for every new conversation, where encoding/json would be slow.
func ArmsJSON(arms map[string]Arm) string {
	if len(arms) == 0 {
		return ""
	}
	ids := slices.AppendSeq(make([]string, 0, len(arms)), maps.Keys(arms))
	slices.Sort(ids)
	b := make([]byte, 0, 32*len(arms))
	for _, id := range ids {
		b = append(gjson.AppendJSONString(append(b, ','), id), ':')
		b = gjson.AppendJSONString(b, string(arms[id]))
	}
	b[0] = '{'
	return string(append(b, '}'))
}
