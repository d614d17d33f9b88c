package main

import (
	"os"
	"strconv"
	"testing"

	"whet/internal/whettest"
)

// The best size is 7, the mode "fast" crashes, and runs hang while the file "hold" is there.
const tuneSpec = `agent: bot
timeout: 1m
command: |
  test "$WHET_GENE_MODE" = fast && { echo "fatal error: too fast" >&2; exit 1; }
  test -e hold && test "$(wc -l < log)" -ge 15 && sleep 600
  echo "$WHET_SEED" >> log
  echo "NAV | trying $WHET_GENE_SIZE with $(cat "$WHET_KNOWLEDGE")"
  echo "{\"cost\": $(( (WHET_GENE_SIZE - 7) * (WHET_GENE_SIZE - 7) ))}"
explore: echo "KNOWLEDGE | the door is north"
fitness: {json: cost, goal: min}
genome:
  size: {type: int, min: 0, max: 20, default: 15}
  mode: {type: choice, choices: [safe, fast], default: safe}
  note: {type: text, default: "it's $(harmless)"}
`

func withSpec(t *testing.T) (*whettest.Whet, string) {
	w := whettest.New(t)
	return w, w.Write("tune.yaml", tuneSpec)
}

func TestTuneProposesTheWinner(t *testing.T) {
	t.Parallel()
	w, spec := withSpec(t)
	tuning := whettest.JSON[whettest.Row](w, "tune", spec, "--generations", "6", "--seed", "1")
	const best = `{"mode":"safe","note":"it's $(harmless)","size":7}`
	w.Want("SELECT kind || ' ' || status || ' ' || text FROM changes WHERE id = '"+tuning.Str("change_id")+"'", "genome proposed "+best)
	w.Want("SELECT count(*) FROM tune_runs WHERE purpose = 'variant'", "60")
	w.Want("SELECT count(*) > 0 FROM tune_runs WHERE failure LIKE '%too fast'", "1")
	w.Want("SELECT count(*) > 0 AND NOT max(seed IN (SELECT seed FROM tune_runs WHERE purpose = 'variant')) FROM tune_runs WHERE purpose = 'challenger'", "1")
	w.Want("SELECT count(*) > 0 FROM signals WHERE kind = 'plateau'", "1")
	w.Want("SELECT count(*) FROM events WHERE kind = 'NAV' AND text NOT LIKE '%the door is north'", "0")
	whettest.Contains(t, w.Run("patterns"), "too fast")

	whettest.Contains(t, w.Run("tune", "genome", spec), `"size":15`)
	whettest.Contains(t, w.Run("changes", "approve", tuning.Str("change_id")), "whet tune genome")
	whettest.Contains(t, w.Run("tune", "genome", spec), best)
	whettest.Contains(t, w.Run("tune", spec, "--generations", "1"), "Nothing beat")
}

func TestTuneResumesWithoutRunningAnythingTwice(t *testing.T) {
	t.Parallel()
	w, spec := withSpec(t)
	hold := w.Write("hold", "")
	w.Write("log", "")
	cmd := w.Command("tune", spec, "--generations", "4", "--seed", "1")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	whettest.Eventually(t, "some runs are stored", func() bool {
		n, _ := strconv.Atoi(w.Value("SELECT count(*) FROM tune_runs"))
		return n >= 12
	})
	_ = cmd.Process.Signal(os.Interrupt)
	_ = cmd.Wait() // it was interrupted
	stored := w.Value("SELECT count(*) || ' ' || max(at) FROM tune_runs")
	if err := os.Remove(hold); err != nil {
		t.Fatal(err)
	}
	whettest.Contains(t, w.Try("", "tune", spec, "--generations", "4").Stderr, "Resuming")
	w.Want("SELECT count(*) || ' ' || sum(generations) FROM tunings", "1 4")
	w.Want("SELECT count(*) FROM tune_runs WHERE purpose = 'variant'", "40")
	w.Want("SELECT count(*) || ' ' || max(at) FROM tune_runs WHERE at <= substr('"+stored+"', -24)", stored)
}

func TestAModelSuggestsVariantsFromHistory(t *testing.T) {
	t.Parallel()
	model := whettest.NewUpstream(t, saying(`{"variants":[{"changes":[{"gene":"note","value":"written by the model"}]},{"changes":[{"gene":"size","value":"99"}]}]}`))
	w, spec := withSpec(t)
	w.Config("model: {name: m, base_url: " + model.URL + "}\nagents: {bot: {model_calls: true}}")
	w.Run("tune", spec, "--generations", "2", "--seed", "1")
	w.Want("SELECT max(genome ->> 'note' = 'written by the model') || max(genome ->> 'size' = 99) FROM tune_runs", "10")
	whettest.Contains(t, model.Last().Body, "too fast", "observations")
}
