package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice-sql/sluice/cli/shell"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/plan/syntax"
)

func inferCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "infer TOPIC",
		Short: "Sample a topic and print a CREATE statement to start from",
		Long: `Sample a topic and print a CREATE statement to start from.

The server reads the oldest and the newest records of each partition, and checks that the
statement reads them all. Nothing is created: pipe the output to sluice sql for that.`,
		Args: cobra.ExactArgs(1),
	}
	server := addClientFlags(cmd.Flags())
	records := cmd.Flags().Uint("records", 1000, "sample about `N` records")
	cmd.RunE = server.run(func(cmd *cobra.Command, c *client.Client, args []string) error {
		sql := fmt.Sprintf("DESCRIBE TOPIC %s LIMIT %d;", syntax.QuoteString(args[0]), *records)
		return shell.New(c, shell.Table, os.Stdout, os.Stderr).Run(untilSignal(cmd.Context()), sql)
	})
	return cmd
}
