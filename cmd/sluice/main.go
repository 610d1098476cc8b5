// Command sluice is Sluice's one binary. This package holds flags and wiring only.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// errReported ends a command that has already said what went wrong.
var errReported = errors.New("already reported")

func main() {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Streaming SQL for Apache Kafka",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(testCommand())
	if err := root.ExecuteContext(context.Background()); err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "sluice:", err)
		}
		os.Exit(1)
	}
}
