// Command group scores `whet group` on the Loghub samples, and times it against Drain3 on the same lines.
package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

var (
	data   = flag.String("data", filepath.Join("..", "shared", "data", "loghub"), "the folder of the samples")
	python = flag.String("python", "", "a Python that has drain3 (default: one that is installed below the user's cache folder)")
	repeat = flag.Int("repeat", 100, "how often each sample is repeated for the timing")
)

// drain times the mining alone, with Drain3's defaults, while Whet is timed as a whole process. Both times are the processor's.
const drain = `
import sys, time
from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig
lines: list[str] = sys.stdin.read().splitlines()
miner = TemplateMiner(config=TemplateMinerConfig())
start: float = time.process_time()
for line in lines:
    miner.add_log_message(line)
print(time.process_time() - start)
`

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func command(stdin string, args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), os.Stderr
	out, err := cmd.Output()
	return string(out), err
}

// setUp builds Whet and installs Drain3, and returns the binary.
func setUp() (string, error) {
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "whet-bench")
	steps := [][]string{{"go", "build", "-o", filepath.Join(dir, "whet"), "./cmd/whet"}}
	if *python == "" {
		*python = filepath.Join(dir, "drain3", "bin", "python")
		steps = append(steps, []string{"python3", "-m", "venv", filepath.Join(dir, "drain3")}, []string{*python, "-m", "pip", "install", "--quiet", "drain3==0.9.11"})
	}
	for i := 0; i < len(steps) && err == nil; i++ {
		_, err = command("", steps[i]...)
	}
	return filepath.Join(dir, "whet"), err
}

func run() error {
	whet, err := setUp()
	paths, _ := filepath.Glob(filepath.Join(*data, "*", "*_structured.csv")) // the pattern is valid
	if err != nil || len(paths) == 0 {
		return errors.Join(err, fmt.Errorf("the benchmark needs Go, Python and the samples in %s", *data))
	}
	var mean, ours, theirs float64
	worst := 1.0
	for _, path := range paths {
		lines, labels, err := read(path)
		if err != nil {
			return err
		}
		grouped, groupErr := command(lines, whet, "group")
		many := strings.Repeat(lines, *repeat)
		timed := exec.Command(whet, "group")
		timed.Stdin = strings.NewReader(many)
		if err := timed.Run(); err != nil {
			return err
		}
		took := (timed.ProcessState.UserTime() + timed.ProcessState.SystemTime()).Seconds()
		printed, drainErr := command(many, *python, "-c", drain)
		seconds, err := strconv.ParseFloat(strings.TrimSpace(printed), 64)
		if err := errors.Join(groupErr, drainErr, err); err != nil {
			return err
		}
		score := accuracy(strings.Split(strings.TrimSuffix(grouped, "\n"), "\n"), labels)
		fmt.Printf("%-12s accuracy %.3f, %4.1f times Drain3's speed\n", filepath.Base(filepath.Dir(path)), score, seconds/took)
		mean, worst, ours, theirs = mean+score/float64(len(paths)), min(worst, score), ours+took, theirs+seconds
	}
	verdict := map[bool]string{true: "pass", false: "MISS"}
	fmt.Printf("mean accuracy %.3f (target 0.92): %s\n", mean, verdict[mean >= 0.92])
	fmt.Printf("lowest accuracy %.3f (target 0.65): %s\n", worst, verdict[worst >= 0.65])
	fmt.Printf("%.1f times Drain3's speed (target 10): %s\n", theirs/ours, verdict[theirs/ours >= 10])
	return nil
}

func read(path string) (lines string, labels []string, err error) {
	text, readErr := os.ReadFile(path)
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err := errors.Join(readErr, err); err != nil {
		return "", nil, err
	}
	var b strings.Builder
	for _, row := range rows[1:] {
		b.WriteString(row[slices.Index(rows[0], "Content")] + "\n")
		labels = append(labels, row[slices.Index(rows[0], "EventId")])
	}
	return b.String(), labels, nil
}

// accuracy is the share of lines whose group holds exactly the lines that have their label.
func accuracy(groups, labels []string) float64 {
	inGroup, withLabel, both := map[string]int{}, map[string]int{}, map[[2]string]int{}
	for i, label := range labels {
		inGroup[groups[i]]++
		withLabel[label]++
		both[[2]string{groups[i], label}]++
	}
	right := 0
	for pair, n := range both {
		if n == max(inGroup[pair[0]], withLabel[pair[1]]) {
			right += n
		}
	}
	return float64(right) / float64(len(labels))
}
