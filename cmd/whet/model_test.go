package main

import (
	"fmt"
	"strings"
	"testing"

	"whet/internal/whettest"
)

type asked = whettest.Asked

const judgedSame = `{"reason":"alike","verdict":"same","place":"knowledge"}`

// scriptedModel is a model whose judge finds all replies alike. It returns the line of whet.yaml that names it.
func scriptedModel(
	_ *testing.T, w *whettest.Whet, provider string, answer func(asked) string,
) (*whettest.Upstream, string) {
	m := w.Model(provider, func(a asked) string {
		if a.Stage == "reason" {
			return judgedSame
		}
		return answer(a)
	})
	return m.Upstream, m.YAML
}

// said is one line of a flat log. extra is more JSON fields, each with its leading comma.
func said(agent, user string, minute int, message, response, extra string) string {
	return fmt.Sprintf(`{"timestamp":"2026-11-10T19:%02d:00Z","agent":%q,"user":%q,"user_message":%s,"response":%s%s}`+"\n",
		minute, agent, user, whettest.Quote(message), whettest.Quote(response), extra)
}

func importLines(w *whettest.Whet, lines ...string) {
	w.Run("import", w.Write("log.jsonl", strings.Join(lines, "")))
}
