package fleet

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"whet/internal/whettest"
)

// logs writes an agent's logs, in which every kind of loop and spike, and near misses of each, come by chance.
type logs struct {
	*rand.Rand
	name string
	at   time.Time
}

// writeLogs fills a folder, and returns its path.
func writeLogs(w *whettest.Whet, name string, seed uint64) string {
	l := &logs{rand.New(rand.NewPCG(seed, 1)), name, time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)}
	for n := range 16 {
		w.Write(fmt.Sprintf("%s/session-%d.jsonl", name, n), l.session(n))
	}
	for n := range 6 {
		w.Write(fmt.Sprintf("%s/list-%d.jsonl", name, n), l.messageList(n))
		w.Write(fmt.Sprintf("%s/team-%d.json", name, n), l.teamRun(n))
	}
	w.Write(name+"/questions.jsonl", l.questions())
	w.Write(name+"/timed.log", l.events(func() string { return l.tick(1) + " " }))
	w.Write(name+"/untimed.log", l.events(func() string { return "" }))
	return w.Home + "/" + name
}

func (l *logs) tick(seconds int) string {
	l.at = l.at.Add(time.Duration(seconds) * time.Second)
	return l.at.Format(time.RFC3339)
}

// attempt is the arguments and the result of a tool call. In an odd run the results seldom recur, so that no other loop hides a rapid call.
func (l *logs) attempt(run int) (arguments, result string) {
	if run%2 == 0 {
		return fmt.Sprintf(`{"at":%d}`, l.IntN(3)), "nothing"
	}
	return fmt.Sprintf(`{"at":%d}`, l.IntN(5)/3), fmt.Sprint("found ", l.IntN(6))
}

// session is a Claude Code transcript: timed tool calls and tokens, in several turns.
func (l *logs) session(run int) string {
	var lines strings.Builder
	n, session, pause := 0, fmt.Sprint(l.name, "-", run), 1+run/2%2*8
	line := func(kind, message string, seconds int) {
		n++
		fmt.Fprintf(&lines, `{"type":%q,"sessionId":%q,"uuid":"%[2]s-%d","parentUuid":"%[2]s-%[4]d","timestamp":%q,"message":%s}`+"\n",
			kind, session, n, n-1, l.tick(seconds), message)
	}
	for call := range 30 {
		if call == 0 || l.IntN(12) == 0 {
			line("user", whettest.Say("user", "Go on."), 1)
		}
		tokens, id := 1000+100*call, fmt.Sprint(session, "-", call)
		if l.IntN(8) == 0 {
			tokens = tokens * (15 + l.IntN(25)) / 10
		}
		if call < 3 && l.IntN(6) == 0 {
			tokens = 6000 + l.IntN(12000)
		}
		arguments, result := l.attempt(run)
		line("assistant", fmt.Sprintf(`{"id":"m%s","role":"assistant","model":"m","usage":{"input_tokens":%d,"output_tokens":9},`+
			`"content":[{"type":"tool_use","id":"t%[1]s","name":"look","input":%[3]s}]}`, id, tokens, arguments), l.IntN(2)+pause)
		line("user", fmt.Sprintf(`{"role":"user","content":[{"type":"tool_result","tool_use_id":"t%s","content":%q,"is_error":%t}]}`, id, result, run%8 == 0), 0)
	}
	return lines.String()
}

// messageList has tool calls without times.
func (l *logs) messageList(run int) string {
	messages := []string{whettest.Say("user", fmt.Sprint("Search room ", run, "."))}
	for call := range 70 {
		arguments, result := l.attempt(2*run + 1)
		messages = append(messages,
			fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"t%d","type":"function","function":{"name":"search","arguments":%q}}]}`, call, arguments),
			fmt.Sprintf(`{"role":"tool","tool_call_id":"t%d","content":%q}`, call, result))
	}
	return `{"messages":[` + strings.Join(messages, ",") + "]}\n"
}

// teamRun has speakers who repeat themselves, in messages that are long enough to count and in some that are not.
func (l *logs) teamRun(run int) string {
	messages := []string{fmt.Sprintf(`{"role":"human","content":"Solve riddle %d."}`, run)}
	for range 16 {
		text := []string{"Done.", "I still need the page that lists the answer.", "Please scroll down and read the next section."}[l.IntN(3)]
		messages = append(messages, fmt.Sprintf(`{"role":"assistant","name":%q,"content":%q}`, []string{"Planner", "Surfer"}[l.IntN(2)], text))
	}
	return `{"history":[` + strings.Join(messages, ",") + "]}"
}

// questions are conversations of one call, which only what is usual for the agent can show to be spikes.
func (l *logs) questions() string {
	var lines strings.Builder
	for n := range 80 {
		tokens := 1000 + l.IntN(500)
		if l.IntN(15) == 0 {
			tokens = 6000 + l.IntN(12000)
		}
		fmt.Fprintf(&lines, `{"timestamp":%q,"conversation_id":"q%d","query":"Open on day %[2]d?","response":"Yes.","tokens":%d}`+"\n", l.tick(60), n, tokens)
	}
	return lines.String()
}

func (l *logs) events(stamp func() string) string {
	var lines strings.Builder
	for i := range 600 {
		fmt.Fprintf(&lines, "%sNAV | position=(%d,%d)\n", stamp(), i/45%4, l.IntN(3))
	}
	return lines.String()
}
