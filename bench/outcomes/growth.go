//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"

	"whet/bench/internal/rig"
	"whet/internal/app"
	"whet/internal/capture/logs"
	"whet/internal/pattern"
	"whet/internal/workspace"
)

const tasks = 1000

// line is a conversation that looks an order up and refunds it. Three in ten fail, by refunding too much.
func line(n int, random *rand.Rand) string {
	task, amount, reward := n%tasks, 10, 1
	if random.IntN(10) < 3 {
		amount, reward = 11+random.IntN(50), 0
	}
	use := func(tool, arguments string) string {
		return fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"1","function":{"name":%q,"arguments":%q}}]},`+
			`{"role":"tool","tool_call_id":"1","content":"ok"},`, tool, arguments)
	}
	return fmt.Sprintf(`{"conversation_id":"%d","task_id":%d,"reward":%d,"messages":[`, n, task, reward) +
		fmt.Sprintf(`{"role":"user","content":"Refund order A%d"},`, task) +
		use("get_order", fmt.Sprintf(`{"order_id":"A%d"}`, task)) +
		use("refund_order", fmt.Sprintf(`{"order_id":"A%d","amount":%d}`, task, amount)) +
		`{"role":"assistant","content":"Done."}]}` + "\n"
}

// cost adds conversations, and returns the processor seconds that contrasting and grouping them takes.
func cost(ctx context.Context, a *app.App, from, to int) float64 {
	r, w := io.Pipe()
	go func() {
		random := rand.New(rand.NewPCG(1, uint64(from)))
		for n := from; n < to; n++ {
			_, _ = io.WriteString(w, line(n, random)) // the import reports what stopped it
		}
		_ = w.Close()
	}()
	rig.Must(a.Intake().Import(ctx, []string{"-"}, logs.Options{Agent: agent, Stdin: r}, ""))
	before := rig.ProcessorTime()
	contrast(ctx, a)
	rig.Must(pattern.Group(ctx, a.Store))
	return (rig.ProcessorTime() - before).Seconds()
}

func growth(ctx context.Context, dir string) {
	var whole []float64
	for _, n := range []int{10_000, 100_000} {
		a := rig.Must(app.Open(ctx, workspace.Dir(filepath.Join(dir, fmt.Sprint(n)))))
		whole = append(whole, cost(ctx, a, 0, n))
		fmt.Printf("%d conversations on %d tasks: %.1f s; 100 more: %.2f s; nothing new: %.3f s\n",
			n, tasks, whole[len(whole)-1], cost(ctx, a, n, n+100), cost(ctx, a, 0, 0))
		rig.Check(a.Close())
	}
	ratio := whole[1] / whole[0]
	fmt.Printf("ratio %.1f, at most 12: %s\n", ratio, rig.Verdict(ratio <= 12))
}
