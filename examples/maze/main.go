// Command maze runs the maze agent once, as `whet tune examples/maze/tune.yaml` does. With -explore it looks for a route.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"whet/examples/maze/maze"
)

func main() {
	explore := flag.Bool("explore", false, "wander patiently, and report the route that was found")
	flag.Parse()
	out := bufio.NewWriter(os.Stdout)
	agent := maze.Agent{Genome: maze.Genome{StuckThreshold: 2, Backtrack: 6, Greed: 1, Novelty: 0.3, Wander: 0.2}, Log: out, Route: knownRoute()}
	if genome := os.Getenv("WHET_GENOME"); genome != "" {
		if err := json.Unmarshal([]byte(genome), &agent.Genome); err != nil {
			log.Fatalf("WHET_GENOME: %v", err)
		}
	}
	if *explore {
		agent.Genome = maze.Genome{DoorWait: 10, StuckThreshold: 50, Novelty: 3, Hints: "follow"}
	}
	seed, _ := strconv.ParseUint(os.Getenv("WHET_SEED"), 10, 64) // without one, 0 will do
	fitness, way := agent.Run(seed)
	if *explore && fitness > 100 {
		_, _ = fmt.Fprint(out, "KNOWLEDGE | route")
		for _, c := range way {
			_, _ = fmt.Fprintf(out, " %d,%d", c.X, c.Y)
		}
		_, _ = fmt.Fprintln(out)
	}
	_, _ = fmt.Fprintf(out, "FITNESS | %g\n", fitness)
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}

// knownRoute returns the shortest route that an exploration has found.
func knownRoute() (shortest []maze.Cell) {
	data, _ := os.ReadFile(os.Getenv("WHET_KNOWLEDGE")) // there may be none yet
	for line := range strings.Lines(string(data)) {
		var route []maze.Cell
		for word := range strings.FieldsSeq(line) {
			var c maze.Cell
			if _, err := fmt.Sscanf(word, "%d,%d", &c.X, &c.Y); err == nil {
				route = append(route, c)
			}
		}
		if len(route) > 0 && (shortest == nil || len(route) < len(shortest)) {
			shortest = route
		}
	}
	return shortest
}
