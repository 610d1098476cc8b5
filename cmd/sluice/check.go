package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-sql/sluice/cli/check"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Check SQL files with no server, and show where results differ from ksqlDB's",
		Long: `Check SQL files with no server, and show where results differ from ksqlDB's.

The files are compiled in order, as one script on an empty cluster whose topics exist.
The exit code is 1 if a statement would be refused.`,
		Args: cobra.MinimumNArgs(1),
	}
	strict := cmd.Flags().Bool("strict", false, "also fail if a statement could not be checked")
	applied := cmd.Flags().Bool("apply", false, "read the files as sluice apply does, so that their order does not matter")
	defined := addDefineFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		report := check.Report
		if *applied {
			report = check.ReportApplied
		}
		found, err := report(cmd.Context(), cmd.OutOrStdout(), paths, defined)
		if found[check.Error] > 0 || *strict && found[check.Unchecked] > 0 {
			return errReported
		}
		return err
	}
	return cmd
}
