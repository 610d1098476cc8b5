package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice-sql/sluice/internal/shell"
)

func sqlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sql [-e SQL | -f FILE]",
		Short: "Open the shell, or run SQL and exit",
		Args:  cobra.NoArgs,
	}
	server, format := addClientFlags(cmd.Flags()), shell.Table
	sql := cmd.Flags().StringP("execute", "e", "", "run this `SQL`")
	file := cmd.Flags().StringP("file", "f", "", "run the statements in this `FILE`")
	cmd.Flags().VarP(&format, "output", "o", "how to print rows; json gives one object a line")
	cmd.MarkFlagsMutuallyExclusive("execute", "file")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		c, err := server.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		s := shell.New(c, format, os.Stdout, os.Stderr)
		defer func() { err = cmp.Or(err, s.Close()) }()
		if *file != "" {
			return s.RunFile(untilSignal(cmd.Context()), *file)
		}
		return s.Run(untilSignal(cmd.Context()), *sql)
	}
	return cmd
}
