package main

import (
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/sluice-sql/sluice/cli/sqltest"
	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/worker/state/rocks"
)

func testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run SQL test cases (.json) and scripts (.sql) with no broker",
		Args:  cobra.MinimumNArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line for every case")
	pattern := cmd.Flags().String("run", "", "run only the cases whose names match this `REGEXP`")
	seed := cmd.Flags().Uint64("shake", 0, "vary batch sizes, and force commits, evictions and restores, as this `SEED` decides")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		names, err := regexp.Compile(*pattern)
		if err != nil {
			return fmt.Errorf("--run: %w", err)
		}
		opts := sqltest.Options{Match: names.MatchString}
		if cmd.Flags().Changed("shake") {
			dir, err := os.MkdirTemp("", "sluice-shake-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			disk, err := rocks.Open(dir, 0)
			if err != nil {
				return err
			}
			defer disk.Close()
			opts.Shake = &sqltest.Shake{Seed: *seed, Disk: disk}
		}
		failed, err := testcase.Report(cmd.Context(), cmd.OutOrStdout(), sqltest.Run(cmd.Context(), paths, opts), *asJSON)
		if err == nil && failed > 0 {
			return errReported
		}
		return err
	}
	return cmd
}
