package wire

import "github.com/tidwall/gjson"

// ReplaceSystem returns body with the string of its system prompt that reads exactly from replaced, in any dialect.
func ReplaceSystem(body, from, to string) (string, bool) {
	at, length := 0, 0
	var find func(key, value gjson.Result) bool
	find = func(_, value gjson.Result) bool {
		if value.Type == gjson.JSON {
			value.ForEach(find)
		} else if value.Type == gjson.String && value.Str == from {
			at, length = value.Index, len(value.Raw)
		}
		return length == 0
	}
	gjson.Parse(body).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "system", "instructions", "systemInstruction", "system_instruction":
			find(key, value)
		case "messages", "input":
			value.ForEach(func(key, message gjson.Result) bool {
				role := message.Get("role").Str
				return role != "system" && role != "developer" || find(key, message)
			})
		}
		return length == 0
	})
	if length == 0 {
		return body, false
	}
	return body[:at] + quote(to) + body[at+length:], true
}
