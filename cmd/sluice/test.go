package main

import (
	"errors"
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
		Use:   "test {FILE... | -s SQL [-i INPUT] -o OUTPUT}",
		Short: "Run SQL test cases (.json) and scripts (.sql) with no broker",
	}
	var files sqltest.Files
	cmd.Flags().StringVarP(&files.SQL, "sql-file", "s", "", "the `FILE` of statements of a test in ksql-test-runner's three files")
	cmd.Flags().StringVarP(&files.Input, "input-file", "i", "", "the JSON `FILE` of that test's inputs")
	cmd.Flags().StringVarP(&files.Output, "output-file", "o", "", "the JSON `FILE` of that test's expected outputs")
	cmd.Args = func(cmd *cobra.Command, paths []string) error {
		switch {
		case files == sqltest.Files{}:
			return cobra.MinimumNArgs(1)(cmd, paths)
		case files.SQL == "" || files.Output == "" || len(paths) > 0:
			return errors.New("a test in three files needs --sql-file and --output-file, and takes no other FILE")
		}
		return nil
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line for every case")
	pattern := cmd.Flags().String("run", "", "run only the cases whose names match this `REGEXP`")
	seed := cmd.Flags().Uint64("shake", 0, "vary batch sizes, and force commits, evictions and restores, as this `SEED` decides")
	defined := addDefineFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		names, err := regexp.Compile(*pattern)
		if err != nil {
			return fmt.Errorf("--run: %w", err)
		}
		opts := sqltest.Options{Match: names.MatchString, Variables: defined}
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
		results := sqltest.Run(cmd.Context(), paths, opts)
		if len(paths) == 0 {
			results = sqltest.RunFiles(cmd.Context(), files, opts)
		}
		failed, err := testcase.Report(cmd.Context(), cmd.OutOrStdout(), results, *asJSON)
		if err == nil && failed > 0 {
			return errReported
		}
		return err
	}
	return cmd
}
