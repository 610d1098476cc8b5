// Command sluice is Sluice's one binary. This package holds flags and wiring only.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/base/version"
	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/internal/node/settings"
)

// The exit codes other than success.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitChanges     = 3
	exitInterrupted = 130
)

// errReported ends a command that has already said what went wrong.
var errReported = errors.New("already reported")

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Streaming SQL for Apache Kafka",
		Version:       version.Number,
		SilenceUsage:  true,
		SilenceErrors: true,

		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return settings.Apply(cmd) },
	}
	root.SetFlagErrorFunc(settings.SuggestFlag)
	cobra.EnableCommandSorting = false
	root.AddCommand(demoCommand(), standaloneCommand(), sqlCommand(), loadCommand(), inferCommand(), checkCommand(), testCommand(), applyCommand(),
		coordinatorCommand(), workerCommand(), clusterCommand(), exportCommand(), certsCommand(), userCommand())
	return root
}

func main() {
	root, started := rootCommand(), false
	onRun(root, func() { started = true })
	cmd, err := root.ExecuteContextC(context.Background())
	switch {
	case err == nil:
	case !started:
		fmt.Fprintf(os.Stderr, "sluice: %s\nRun '%s --help' for usage.\n", display.Printable(err.Error()), cmd.CommandPath())
		os.Exit(exitUsage)
	case errors.Is(err, context.Canceled):
		os.Exit(exitInterrupted)
	case errors.Is(err, errChanges):
		os.Exit(exitChanges)
	case errors.Is(err, errReported):
		os.Exit(exitFailed)
	default:
		fmt.Fprintln(os.Stderr, "sluice:", display.Printable(strings.TrimPrefix(err.Error(), "sluice: ")))
		if nobodyListens(err) {
			fmt.Fprintln(os.Stderr, "hint: start a server with sluice standalone, or name a running one with --server")
		}
		os.Exit(exitFailed)
	}
}

// nobodyListens goes by the text, which is all that gRPC keeps of a failure to connect.
func nobodyListens(err error) bool {
	failure, ok := errors.AsType[*client.Error](err)
	return ok && strings.Contains(failure.Message, "Error while dialing")
}

// onRun calls started when a command's flags and arguments have been accepted.
func onRun(cmd *cobra.Command, started func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started()
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		onRun(child, started)
	}
}

// untilSignal returns a context that ends at SIGINT or SIGTERM. A second signal ends the process.
func untilSignal(ctx context.Context) context.Context {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}
