// Command proxy measures Whet's proxy beside a bare httputil.ReverseProxy, in one run.
//
// Whet runs as the real binary with recording, redaction, ten rules and the strict
// filter on. The load and a scripted upstream share the machine with both proxies.
package main

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"whet/bench/internal/rig"
)

var (
	requests = flag.Int("n", 20_000, "requests in each round of 4 KB calls")
	rounds   = flag.Int("rounds", 3, "rounds, which alternate between the proxies")
	binary   = flag.String("whet", "", "the binary to measure (default: build it)")
	portkey  = flag.String("portkey", "", "also measure Portkey's gateway: the path of its build/start-server.js")
	only     = flag.String("only", "", "measure one of: 4kb, 200kb, checks, diagnosis, limits, records")
	bareTo   = flag.String("bare", "", "be the baseline, in front of this URL")
)

const connections = 16

func main() {
	flag.Parse()
	if *bareTo != "" {
		serveBare(*bareTo)
	}
	rig.Main(run)
}

func run(dir string) error {
	*binary = rig.Binary(*binary, dir)
	upstream := startUpstream()
	switch *only {
	case "checks":
		checks(dir, upstream, nil)
	case "diagnosis":
		diagnosis(dir, upstream)
	case "limits":
		limits(dir, upstream)
	case "records":
		records(dir, upstream)
	case "", "4kb", "200kb":
		compare(dir, upstream)
	default:
		return fmt.Errorf("nothing is called %q; see -help", *only)
	}
	return nil
}

func compare(dir, upstream string) {
	targets := []*target{startBare(upstream), startWhet(dir, "load", upstream)}
	defer func() {
		for _, t := range targets {
			t.stop()
		}
	}()
	if *portkey != "" {
		targets = append(targets, startPortkey(dir, upstream))
	}
	if *only != "200kb" {
		throughput("4 KB", targets, *requests, small)
		latency("4 KB, one connection", targets, small)
	}
	if *only != "4kb" {
		throughput("200 KB histories", targets, *requests/10, long)
		latency("200 KB histories, one connection", targets, long)
	}
	if *only != "" {
		return
	}
	checks(dir, upstream, targets)
	latency("time to first token", targets[:2], streamed) // Portkey 1.15.2 answers these streams with 500
	for _, t := range targets {
		t.signal("STOP")
	}
	openStreams(dir, upstream)
	space(dir, upstream, 4000)
	space(dir, upstream, 1000)
}

// flood sends n calls as fast as they go, and returns the time and the processor time until the store has them all.
func (t *target) flood(n int, body func() string) (took, cpu time.Duration) {
	var (
		workers sync.WaitGroup
		sent    atomic.Int64
		faults  = make(chan any, connections)
	)
	started, used := time.Now(), t.cpu()
	for range connections {
		workers.Go(func() {
			defer func() { faults <- recover() }() // raised again below, where the proxies get stopped
			for sent.Add(t.slowness) <= int64(n) {
				t.call(body())
			}
		})
	}
	workers.Wait()
	for range connections {
		if fault := <-faults; fault != nil {
			panic(fault)
		}
	}
	t.settle()
	return time.Since(started), t.cpu() - used
}

// throughput prints each proxy's share of the baseline's. Whet's time ends when the store has every call.
func throughput(name string, targets []*target, n int, body func() string) {
	took, cpu := make([]time.Duration, len(targets)), make([]time.Duration, len(targets))
	for range *rounds {
		for i, t := range targets {
			t.alone(targets)
			wall, used := t.flood(n, body)
			took[i], cpu[i] = took[i]+wall, cpu[i]+used
		}
	}
	fmt.Printf("%s, %d connections\n", name, connections)
	rates := make([]float64, len(targets))
	for i, t := range targets {
		calls := float64(int64(*rounds) * (int64(n) / t.slowness))
		rates[i] = calls / took[i].Seconds()
		fmt.Printf("  %-8s %6.0f calls/s  %.2f of the baseline  %5.0f µs of CPU a call\n", t.name, rates[i], rates[i]/rates[0], cpu[i].Seconds()*1e6/calls)
	}
}

// latency prints each proxy's median over the baseline's, to the first byte of text.
func latency(name string, targets []*target, body func() string) {
	samples := make([][]time.Duration, len(targets))
	for range *rounds {
		for i, t := range targets {
			t.alone(targets)
			for range max(1, int64(*requests)/20/t.slowness) {
				samples[i] = append(samples[i], t.call(body()))
			}
			t.settle()
		}
	}
	fmt.Println(name)
	at := func(i, percentile int) float64 { return samples[i][len(samples[i])*percentile/100].Seconds() * 1000 }
	for i, t := range targets {
		slices.Sort(samples[i])
		fmt.Printf("  %-8s median %.3f ms  %.2f times the baseline  p99 %.2f ms\n", t.name, at(i, 50), at(i, 50)/at(0, 50), at(i, 99))
	}
}

func openStreams(dir, upstream string) {
	const streams = 1000
	t := startWhet(dir, "streams", upstream)
	defer t.stop()
	var opened, ended sync.WaitGroup
	opened.Add(streams)
	for range streams {
		ended.Go(func() {
			t.post(`{"hold":true,`+streamed()[1:], opened.Done)
		})
	}
	opened.Wait()
	close(release)
	ended.Wait()
	t.settle()
	peak := t.peakMB()
	fmt.Printf("%d open streams: %.0f MB resident at the peak\n", streams, peak)
}

// space sends one conversation of 100 calls, and compares how much the database grows with the bytes sent.
func space(dir, upstream string, size int) {
	t := startWhet(dir, fmt.Sprint("space", size), upstream)
	defer t.stop()
	before, sent, history := t.storedBytes(), 0, ""
	for range 100 {
		history += message("user", words(size))
		body := request(history)
		history, sent = history+","+message("assistant", t.reply(body))+",", sent+len(body)
	}
	t.settle()
	rig.Must(t.command("cycle").Output()) // what stages derive, such as the search index, counts too
	grown := t.storedBytes() - before
	fmt.Printf("a conversation of 100 calls, with queries of %d KB: %d KB stored of %d KB sent, %.2f%%\n",
		size/1000, grown/1000, sent/1000, 100*float64(grown)/float64(sent))
}
