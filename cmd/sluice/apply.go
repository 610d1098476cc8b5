package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice-sql/sluice/cli/apply"
	"github.com/sluice-sql/sluice/client"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// errChanges ends a dry run whose plan has something to do.
var errChanges = errors.New("the cluster does not match the files")

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Make a cluster match the definitions in SQL files",
		Long: `Make a cluster match the definitions in SQL files.

It compiles all the statements, puts them in order and prints a plan. If one is refused,
nothing changes and the exit code is 1. A second run does nothing.`,
		Args: cobra.MinimumNArgs(1),
	}
	server := addClientFlags(cmd.Flags())
	request := &pb.ApplyRequest{Variables: addDefineFlag(cmd.Flags())}
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only print the plan; the exit code is 3 if it has a change, and 0 if not")
	cmd.Flags().BoolVar(&request.Prune, "prune", false, "drop what the files do not define; topics stay")
	cmd.Flags().BoolVar(&request.Wait, "wait", false, "show progress until the files' queries have switched and caught up")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "wait")
	cmd.RunE = server.run(func(cmd *cobra.Command, c *client.Client, paths []string) error {
		changes, err := apply.Run(untilSignal(cmd.Context()), c, paths, request, cmd.OutOrStdout(), cmd.ErrOrStderr())
		if err == nil && changes && request.DryRun {
			return errChanges
		}
		return err
	})
	return cmd
}
