// Whet makes a running LLM agent stop repeating its mistakes, and shows that it did.
package main

import (
	"os"

	"whet/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
