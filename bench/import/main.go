//go:build unix

// Command import measures importing against `jq -c .`, its growth with the input, and its memory.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"whet/bench/internal/rig"
)

// The targets.
const (
	maxAgainstJQ = 2.0
	maxTenfold   = 12.0
	maxMemoryMB  = 300
)

func main() {
	transcripts := flag.Int("mb", 500, "megabytes of Claude Code transcripts")
	array := flag.Int("array-mb", 1024, "megabytes in the single JSON array; 0 leaves it out")
	binary := flag.String("whet", "", "the program to measure (default: build it)")
	flag.Parse()
	rig.Main(func(dir string) error { return bench{dir, rig.Binary(*binary, dir)}.run(*transcripts, *array) })
}

type bench struct{ dir, binary string }

// cost is what one command took.
type cost struct {
	wall, cpu time.Duration
	memoryMB  int64
}

func (c cost) String() string {
	return fmt.Sprintf("%.1f s (%.1f s of CPU), %d MB", c.wall.Seconds(), c.cpu.Seconds(), c.memoryMB)
}

func (b bench) measure(name string, args ...string) (cost, error) {
	cmd := exec.Command(name, args...)
	cmd.Env = []string{"HOME=" + b.dir}
	started := time.Now()
	if err := cmd.Run(); err != nil {
		return cost{}, fmt.Errorf("%s %s: %w", name, args[0], err)
	}
	memory := int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) >> 10 //nolint:unconvert // it is 32 bits on some systems
	if runtime.GOOS == "darwin" {
		memory >>= 10
	}
	return cost{time.Since(started), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), memory}, nil
}

// whet runs a command on the workspace of that name.
func (b bench) whet(workspace string, args ...string) (cost, error) {
	return b.measure(b.binary, append(args, "--dir", filepath.Join(b.dir, workspace+".whet"))...)
}

func verdict(what string, got, limit float64) {
	fmt.Printf("%-44s %7.2f  target %-4g %s\n", what, got, limit, rig.Verdict(got <= limit))
}

func (b bench) run(mb, arrayMB int) error {
	small, large := filepath.Join(b.dir, "small"), filepath.Join(b.dir, "large")
	_, smallErr := writeTranscripts(small, mb<<20/10)
	files, err := writeTranscripts(large, mb<<20)
	if err = errors.Join(err, smallErr); err != nil {
		return err
	}
	tenth, tenthErr := b.whet("small", "import", small)
	jq, jqErr := b.measure("jq", append([]string{"-c", "."}, files...)...)
	whole, err := b.whet("large", "import", large)
	indexing, indexErr := b.whet("small", "cycle")
	if err = errors.Join(tenthErr, jqErr, err, indexErr); err != nil {
		return err
	}
	fmt.Printf("jq -c . on %d MB: %v\nimport of %[1]d MB: %[3]v\nimport of a tenth: %v\nfirst cycle on that tenth, with indexing: %v\n", mb, jq, whole, tenth, indexing)
	verdict("import time / jq time", whole.wall.Seconds()/jq.wall.Seconds(), maxAgainstJQ)
	verdict("time for ten times the input", whole.wall.Seconds()/tenth.wall.Seconds(), maxTenfold)
	verdict("memory for the transcripts, MB", float64(whole.memoryMB), maxMemoryMB)
	if arrayMB == 0 {
		return nil
	}
	array := filepath.Join(b.dir, "array.json")
	if err := errors.Join(os.RemoveAll(large), writeArray(array, arrayMB<<20)); err != nil {
		return err
	}
	one, err := b.whet("array", "import", array)
	if err == nil {
		fmt.Printf("import of one array of %d MB: %v\n", arrayMB, one)
		verdict("memory for the array, MB", float64(one.memoryMB), maxMemoryMB)
	}
	return err
}
