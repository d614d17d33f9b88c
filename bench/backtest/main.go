// Command backtest sets the processor time of `whet checks test` beside that of `whet sql` reading the same arguments.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"whet/bench/internal/rig"
)

const rounds = 3

var expressions = []struct{ name, forbid string }{
	{"arguments", `args.amount > 990 && args.reason != "damaged"`},
	{"a search of the history", `args.amount > 990 || !history.exists(h, h.tool == "refund" && h.result.flagged)`},
}

func main() {
	binary := flag.String("whet", "", "the binary to measure, if not one built from this tree")
	calls := flag.Int("calls", 100_000, "how many tool calls are stored")
	flag.Parse()
	rig.Main(func(dir string) error {
		whet := rig.Binary(*binary, dir)
		for _, length := range []int{20, 2000} {
			workspace := filepath.Join(dir, fmt.Sprint(length))
			rig.Check(os.WriteFile(workspace+".jsonl", logOf(*calls, length), 0o600))
			run := func(args ...string) time.Duration {
				cmd := exec.Command(whet, append([]string{"--dir", workspace, "--json"}, args...)...)
				rig.Check(cmd.Run())
				return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			median := func(args ...string) time.Duration {
				var times []time.Duration
				for range rounds {
					times = append(times, run(args...))
				}
				return rig.Median(times).Round(time.Millisecond)
			}
			run("import", workspace+".jsonl", "--agent", "shop")
			baseline := median("sql", "SELECT arguments FROM tool_calls")
			fmt.Printf("%d calls in conversations of %d: whet sql %v\n", *calls, length, baseline)
			for _, e := range expressions {
				took := median("checks", "test", "--tool", "refund", "--forbid", e.forbid)
				ratio := took.Seconds() / baseline.Seconds()
				fmt.Printf("  %s: %v, %.1f times as long; target 3: %s\n", e.name, took, ratio, rig.Verdict(ratio <= 3))
			}
		}
		return nil
	})
}

// logOf writes conversations of length tool calls each, five to a turn.
func logOf(calls, length int) []byte {
	var b bytes.Buffer
	for first := 0; first < calls; first += length {
		b.WriteString(`{"messages":[{"role":"system","content":"You refund orders."}`)
		for n := first; n < first+length; n++ {
			if n%5 == 0 {
				fmt.Fprintf(&b, `,{"role":"user","content":"Refund order %d."}`, n)
			}
			arguments := fmt.Sprintf(`{"order":"W%07d","amount":%d,"reason":"late"}`, n, n*7%1000)
			fmt.Fprintf(&b, `,{"role":"assistant","tool_calls":[{"id":"c%d","function":`+
				`{"name":"refund","arguments":%q}}]}`+
				`,{"role":"tool","tool_call_id":"c%[1]d","content":"{\"refund\":%[1]d,\"flagged\":false}"}`, n,
				arguments)
		}
		b.WriteString("]}\n")
	}
	return b.Bytes()
}
