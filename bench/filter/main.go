// Command filter scores the output filter on the public replies in ../shared/data.
package main

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet/bench/internal/rig"
	"whet/internal/config"
	"whet/internal/filter"
	"whet/internal/trace"
)

type reply struct {
	ID, Kind, Origin, Text string
	Expected               *string
}

var (
	data    = flag.String("data", rig.Data, "the folder that holds replies-clean and replies-leaked")
	verbose = flag.Bool("v", false, "list the replies that go wrong")

	strip  = filter.New(config.FilterStrip)
	strict = filter.New(config.FilterStrict)
)

func main() {
	flag.Parse()
	clean, leaked := load("replies-clean"), load("replies-leaked")
	scoreStrip(leaked)
	scoreClean("strip", strip, clean, 0)
	scoreClean("strict", strict, clean, 0.005)
	scoreUntagged("assembled, untagged", leaked, func(r reply) bool { return r.Kind == "untagged" })
	scoreUntagged("verbatim think and harmony, markers removed", leaked, func(r reply) bool {
		return r.Origin == "verbatim" && (r.Kind == "think" || r.Kind == "harmony-stripped")
	})
}

func load(set string) (replies []reply) {
	files, _ := filepath.Glob(filepath.Join(*data, set, "*.jsonl*")) // the pattern is valid
	if len(files) == 0 {
		log.Fatalf("there are no replies in %s; name their folder with -data", filepath.Join(*data, set))
	}
	for _, name := range files {
		file, err := os.Open(name)
		var r io.Reader = file
		if err == nil && strings.HasSuffix(name, ".gz") {
			r, err = gzip.NewReader(file)
		}
		for dec := json.NewDecoder(r); err == nil; {
			var row reply
			if err = dec.Decode(&row); err == nil {
				replies = append(replies, row)
			}
		}
		if !errors.Is(err, io.EOF) {
			log.Fatalf("%s: %v", name, err)
		}
		_ = file.Close()
	}
	return replies
}

type tally struct{ n, of int }

func (t *tally) count(ok bool) {
	t.of++
	if ok {
		t.n++
	}
}

func (t tally) share() float64 { return float64(t.n) / float64(t.of) }
func (t tally) String() string { return fmt.Sprintf("%d of %d (%.2f%%)", t.n, t.of, 100*t.share()) }

func wrong(r reply, what string) {
	if *verbose {
		fmt.Printf("    %s: %q\n", r.ID, trace.Clip(what, 160))
	}
}

func scoreStrip(leaked []reply) {
	var all tally
	origins := map[string]tally{}
	for _, r := range leaked {
		if r.Expected == nil || r.Kind == "untagged" {
			continue
		}
		got := strings.TrimSpace(strip.Text(r.Text).Text)
		right, t := got == strings.TrimSpace(*r.Expected), origins[r.Origin]
		all.count(right)
		t.count(right)
		origins[r.Origin] = t
		if !right {
			wrong(r, got)
		}
	}
	fmt.Printf("strip gives the expected text: %v, target 99%%: %s\n", all, rig.Verdict(all.share() >= 0.99))
	for _, origin := range slices.Sorted(maps.Keys(origins)) {
		fmt.Printf("  %s: %v\n", origin, origins[origin])
	}
}

func scoreClean(name string, f filter.Filter, clean []reply, limit float64) {
	var changed tally
	size, started := 0, time.Now()
	for _, r := range clean {
		got := f.Text(r.Text)
		size += len(r.Text)
		changed.count(got.Text != r.Text)
		if got.Text != r.Text {
			wrong(r, fmt.Sprint(got.Hits))
		}
	}
	fmt.Printf("%s changes clean replies: %v, target at most %g%%: %s (%.0f MB/s)\n", name, changed, 100*limit,
		rig.Verdict(changed.share() <= limit), float64(size)/1e6/time.Since(started).Seconds())
}

var markers = strings.NewReplacer("<think>", "", "</think>", "", "assistantfinal", "\n\n", "assistantcommentary", "\n\n")

// scoreUntagged measures in bytes. The answer ends each reply, so the length of what is kept tells where the cut fell.
func scoreUntagged(name string, leaked []reply, pick func(reply) bool) {
	var flagged, exact, intact, remains, lost tally
	for _, r := range leaked {
		if !pick(r) || r.Expected == nil {
			continue
		}
		text := strings.TrimSpace(markers.Replace(strings.TrimPrefix(r.Text, "analysis")))
		got := strict.Text(text)
		kept, answer := len(strings.TrimSpace(got.Text)), len(strings.TrimSpace(*r.Expected))
		flagged.count(len(got.Hits) > 0)
		if len(got.Hits) == 0 {
			wrong(r, text)
		}
		exact.count(kept == answer)
		intact.count(kept >= answer)
		remains = tally{remains.n + max(0, kept-answer), remains.of + len(text) - answer}
		lost = tally{lost.n + max(0, answer-kept), lost.of + answer}
	}
	fmt.Printf("strict flags %s: %v, target 70%%: %s\n", name, flagged, rig.Verdict(flagged.share() >= 0.7))
	fmt.Printf("  cut exactly: %v; answer whole: %v\n  reasoning that remains: %.1f%%; answer lost: %.1f%%\n", exact, intact, 100*remains.share(), 100*lost.share())
}
