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
	requests   = flag.Int("n", 20_000, "requests in each round of 4 KB calls")
	rounds     = flag.Int("rounds", 3, "rounds, which alternate between the proxies")
	binary     = flag.String("whet", "", "the binary to measure (default: build it)")
	portkey    = flag.String("portkey", "", "also measure Portkey's gateway: the path of its build/start-server.js")
	quick      = flag.Bool("quick", false, "measure the 4 KB calls only")
	onlyChecks = flag.Bool("checks", false, "measure the cost of blocking checks only")
	bareTo     = flag.String("bare", "", "be the baseline, in front of this URL")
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
	if *onlyChecks {
		checks(dir, upstream, nil)
		return nil
	}
	targets := []*target{startBare(upstream), startWhet(dir, "load", upstream)}
	defer func() {
		for _, t := range targets {
			t.stop()
		}
	}()
	if *portkey != "" {
		targets = append(targets, startPortkey(dir, upstream))
	}
	share := throughput("4 KB", targets, *requests, small)
	judge("at least 0.33 of the baseline's throughput", share >= 1.0/3)
	judge("the goal, 0.5", share >= 0.5)
	judge("at most twice the baseline's median", latency("4 KB, one connection", targets, small) <= 2)
	if *quick {
		return nil
	}
	checks(dir, upstream, targets)
	throughput("200 KB histories", targets, *requests/10, long)
	latency("200 KB histories, one connection", targets, long)
	latency("time to first token", targets[:2], streamed) // Portkey 1.15.2 answers these streams with 500
	for _, t := range targets {
		t.signal("STOP")
	}
	openStreams(dir, upstream)
	space(dir, upstream, 4000)
	space(dir, upstream, 1000)
	return nil
}

func judge(target string, met bool) {
	fmt.Printf("  %s: %s\n", target, rig.Verdict(met))
}

// throughput returns Whet's share of the baseline's. Whet's time ends when the store has every call.
func throughput(name string, targets []*target, n int, body func() string) float64 {
	took, cpu := make([]time.Duration, len(targets)), make([]time.Duration, len(targets))
	for range *rounds {
		for i, t := range targets {
			t.alone(targets)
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
			took[i], cpu[i] = took[i]+time.Since(started), cpu[i]+t.cpu()-used
		}
	}
	fmt.Printf("%s, %d connections\n", name, connections)
	rates := make([]float64, len(targets))
	for i, t := range targets {
		calls := float64(int64(*rounds) * (int64(n) / t.slowness))
		rates[i] = calls / took[i].Seconds()
		fmt.Printf("  %-8s %6.0f calls/s  %.2f of the baseline  %5.0f µs of CPU a call\n", t.name, rates[i], rates[i]/rates[0], cpu[i].Seconds()*1e6/calls)
	}
	return rates[1] / rates[0]
}

// latency returns Whet's median over the baseline's, to the first byte of text.
func latency(name string, targets []*target, body func() string) float64 {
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
	return at(1, 50) / at(0, 50)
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
	judge("under 300 MB", peak > 0 && peak < 300)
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
	judge("at most 3%", float64(grown) <= 0.03*float64(sent))
}
