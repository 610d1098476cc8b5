package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice-sql/sluice/cli/shell"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/base/version"
	"github.com/sluice-sql/sluice/plan"
)

func sqlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sql [-e SQL | -f FILE]",
		Short: "Open the shell, or run SQL and exit",
		Long: `Open the shell, or run SQL and exit.

A script comes from -e, from -f or from standard input. It stops at the first statement that
fails, and the exit code is then 1.`,
		Args: cobra.NoArgs,
	}
	server, format := addClientFlags(cmd.Flags()), shell.Table
	sql := cmd.Flags().StringP("execute", "e", "", "run this `SQL`")
	file := cmd.Flags().StringP("file", "f", "", "run the statements in this `FILE`")
	history := cmd.Flags().String("history", "", "keep the shell's history in this `FILE`, or nowhere if empty (default ~/.sluice_history)")
	cmd.Flags().VarP(&format, "output", "o", "how to print rows; json gives one object a line")
	defined := addDefineFlag(cmd.Flags())
	cmd.MarkFlagsMutuallyExclusive("execute", "file")
	cmd.RunE = server.run(func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
		s := shell.New(c.ResumeSession(plan.SessionWith(defined)), format, os.Stdout, os.Stderr)
		defer func() { err = cmp.Or(err, s.Close()) }()
		switch given := cmd.Flags().Changed; {
		case given("execute"):
			return s.Run(untilSignal(cmd.Context()), *sql)
		case given("file") && *file != "-":
			return s.RunFile(untilSignal(cmd.Context()), *file)
		case given("file") || !onTerminal():
			return s.RunFrom(cmd.Context(), os.Stdin)
		case !given("history"):
			if home, err := os.UserHomeDir(); err == nil {
				*history = filepath.Join(home, ".sluice_history")
			}
		}
		if _, err := c.Exec(cmd.Context(), ""); err != nil {
			return err
		}
		fmt.Printf("Sluice %s. End a statement with a semicolon. Type help for more, and exit to leave.\n", version.Number)
		return s.Interact(cmd.Context(), *history)
	})
	return cmd
}

// onTerminal reports whether a person is typing and reading.
func onTerminal() bool { return isTerminal(os.Stdin) && isTerminal(os.Stdout) }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
