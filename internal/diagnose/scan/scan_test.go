package scan

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"whet/internal/change"
	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest/fixture"
)

func scanner(w *fixture.Workspace) Scanner {
	return Scanner{Dir: w.Dir, Store: w.Store, Config: w.Config, Redactor: w.Redactor}
}

// scan returns how many turns were read.
func scan(t *testing.T, w *fixture.Workspace) int {
	t.Helper()
	turns := fixture.Must(scanner(w).Conversations(t.Context(), func(int) {}))(t)
	fixture.Must(pattern.Group(t.Context(), w.Store))(t)
	return turns
}

func TestAScanReadsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	c := fixture.Conversation{Key: "long", At: time.Now(), Turns: []fixture.Turn{{Query: "Any ale?", Reply: "Sorry.",
		Tools: []fixture.Tool{{Name: "stock", Result: "the cellar is locked", IsError: true}}}}}
	w.Add(c)
	read := []int{scan(t, w), scan(t, w)}
	c.Turns = append(c.Turns, fixture.Chat("And cider?", "Plenty.")...)
	w.Add(c)
	if read = append(read, scan(t, w)); fmt.Sprint(read) != "[1 0 1]" {
		t.Errorf("the scans read %v turns", read)
	}
	w.Want("SELECT group_concat(kind) FROM signals", "tool_error")
}

// says adds conversations that all end in one phrase.
func says(w *fixture.Workspace, queries ...string) {
	for _, query := range queries {
		w.Add(fixture.Conversation{Turns: fixture.Chat(query, "Kindly approve removing your weekly parcel.")})
	}
}

// runsWith gives the agent a version of rules.
func runsWith(t *testing.T, w *fixture.Workspace, number int64, rules ...string) {
	t.Helper()
	v := trace.Version{Agent: fixture.Agent, Number: number}
	for _, text := range rules {
		v.Entries = append(v.Entries, trace.Entry{Change: trace.Change{ID: trace.ShortID("c", text),
			Kind: trace.ChangeRule, Text: text, Audience: trace.Everyone}})
	}
	w.Update(func(tx *store.Tx) error { return change.Mirror(t.Context(), tx, v) })
}

const (
	asking    = `Before you cancel, ask "Kindly approve {action} your {item}".`
	formulaic = "SELECT count(*) FROM signals WHERE kind = 'formulaic'"
)

func TestARulesOwnWordingIsNoSignalEvenOnceItIsReverted(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	runsWith(t, w, 1, asking)
	says(w, "Hi", "Morning", "Any news?", "Help", "Well?")
	scan(t, w)
	runsWith(t, w, 2)
	w.Add(fixture.Conversation{Turns: fixture.Chat("Open today?", "Yes.")})
	scan(t, w)
	w.Want(formulaic, "0")
}

func TestAKnownPhraseIsCountedWhileAChangeOpposesIt(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	says(w, "Hi", "Morning", "Any news?", "Help", "Well?")
	scan(t, w)
	w.Want(formulaic, "5")
	runsWith(t, w, 1, asking)
	says(w, "Me again")
	scan(t, w)
	w.Want(formulaic, "5")

	// No word of this rule forbids, but it answers the phrase's pattern.
	runsWith(t, w, 2, `"Kindly approve removing your weekly parcel" grates.`)
	w.Update(func(tx *store.Tx) error {
		return tx.Run(t.Context(), "UPDATE change SET pattern_id = (SELECT id FROM pattern) WHERE status = 'applied'")
	})
	says(w, "Now?")
	scan(t, w)
	w.Want(formulaic, "6")
}

func TestHarvestOfALoopingAgent(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	w := fixture.New(t, `agents: {reed: {heartbeat: 10m, repository: ., metrics: {users: up},
  harvesters: {queue: {command: "echo ran >> runs; echo the queue holds 7 jobs"}}}}`)
	home, now := filepath.Dir(string(w.Dir)), time.Now()
	git := exec.CommandContext(t.Context(), "sh", "-c",
		"git init -q && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first")
	git.Dir = home
	git.Env = append(git.Environ(), "HOME="+home, "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z")
	fixture.Must(git.Output())(t)
	harvestAfter := func(kind, text string, minutesAgo ...time.Duration) {
		var b trace.Batch
		for _, ago := range minutesAgo {
			b.Events = append(b.Events, trace.Event{ID: trace.NewID(), Agent: fixture.Agent, Kind: kind,
				At: now.Add(-ago * time.Minute), Body: b.AddText(text)})
		}
		fixture.Must(w.Store.Write(t.Context(), &b))(t)
		fixture.Check(t, scanner(w).Harvest(t.Context(), now))
	}
	w.Add(fixture.Conversation{Turns: fixture.Chat("Work.", "Done.")})
	harvestAfter("heartbeat", "alive", 20)
	harvestAfter("METRIC", "users=0", 6, 5, 4, 3, 2, 1)
	const kinds = "SELECT group_concat(kind, ' ' ORDER BY kind) FROM signals"
	w.Want(kinds, "harvested missed_heartbeat no_commit stagnant_metric")
	harvestAfter("heartbeat", "alive", 10) // delivered late, so the firing was stale
	w.Want(kinds, "harvested no_commit stagnant_metric")
	fixture.Check(t, scanner(w).Harvest(t.Context(), now.Add(harvestEvery)))
	if got := w.Read("../runs"); got != "ran\nran\n" {
		t.Errorf("in two intervals the harvester wrote %q", got)
	}
}
