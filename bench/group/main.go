// Command group scores `whet group` on the Loghub samples, and times it against Drain3 on the same lines.
package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"whet/bench/internal/rig"
)

var (
	data   = flag.String("data", filepath.Join(rig.Data, "loghub"), "the folder of the samples")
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
	rig.Main(run)
}

func command(stdin string, args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), os.Stderr
	out, err := cmd.Output()
	return string(out), err
}

// installDrain returns a Python that has Drain3.
func installDrain() string {
	dir := filepath.Join(rig.Must(os.UserCacheDir()), "whet-bench", "drain3")
	program := filepath.Join(dir, "bin", "python")
	rig.Must(command("", "python3", "-m", "venv", dir))
	rig.Must(command("", program, "-m", "pip", "install", "--quiet", "drain3==0.9.11"))
	return program
}

func run(dir string) error {
	paths, _ := filepath.Glob(filepath.Join(*data, "*", "*_structured.csv")) // the pattern is valid
	if len(paths) == 0 {
		return fmt.Errorf("there are no samples in %s; name their folder with -data", *data)
	}
	whet := rig.Binary("", dir)
	if *python == "" {
		*python = installDrain()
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
	fmt.Printf("mean accuracy %.3f (target 0.92): %s\n", mean, rig.Verdict(mean >= 0.92))
	fmt.Printf("lowest accuracy %.3f (target 0.65): %s\n", worst, rig.Verdict(worst >= 0.65))
	fmt.Printf("%.1f times Drain3's speed (target 10): %s\n", theirs/ours, rig.Verdict(theirs/ours >= 10))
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
