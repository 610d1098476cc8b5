package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/cli/demo"
	"github.com/sluice-sql/sluice/cli/shell"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/standalone"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Try Sluice on live sample data, in a throwaway sandbox",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var config standalone.Config
			config.PostgresListen = "127.0.0.1:0"
			config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
			server, err := standalone.Start(cmd.Context(), config)
			if err != nil {
				return err
			}
			defer func() { err = cmp.Or(server.Stop(), err) }()
			c, err := client.Connect([]string{server.Address})
			if err != nil {
				return err
			}
			defer c.Close()
			fmt.Printf("-- An in-memory sandbox: Sluice at %s and http://%s, Kafka at %s\n", server.Address, server.HTTPAddress, server.Kafka)
			fmt.Printf("-- From another terminal: psql postgres://%s/sluice\n\n", server.PostgresAddress)
			return runDemo(cmd.Context(), c, server.ConsoleURL)
		},
	}
}

func runDemo(ctx context.Context, c *client.Client, consoleURL string) error {
	if err := demo.Create(ctx, c); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return demo.Feed(ctx, c) })
	group.Go(func() error {
		defer stop()
		s := shell.New(c, shell.Table, os.Stdout, os.Stderr)
		defer s.Close()
		if err := demo.Show(ctx, s, os.Stdout); err != nil || !onTerminal() {
			return err
		}
		fmt.Printf("\nThe web console is at %s\n%s\n\n", consoleURL, demo.Suggestions)
		return s.Interact(ctx, "")
	})
	defer stop()
	return group.Wait()
}
