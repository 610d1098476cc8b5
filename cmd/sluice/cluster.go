package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/sluice-sql/sluice/cli/export"
	"github.com/sluice-sql/sluice/cli/shell"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/data/display"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// An adminAction makes one call for its argument, if it has one, and says what it did.
type adminAction func(ctx context.Context, admin pb.AdminServiceClient, argument string) (string, error)

func clusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cluster", Short: "Look at a cluster and operate it", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	server := addClientFlags(cmd.PersistentFlags())
	add := func(use, short string, args cobra.PositionalArgs, action adminAction) {
		cmd.AddCommand(&cobra.Command{Use: use, Short: short, Args: args, RunE: server.run(func(cmd *cobra.Command, c *client.Client, args []string) error {
			message, err := action(untilSignal(cmd.Context()), c.Admin(), append(args, "")[0])
			if err == nil {
				fmt.Println(display.Printable(message))
			}
			return err
		})})
	}
	add("drain WORKER", "Move a worker's tasks to the others and stop it, by its id or address", cobra.ExactArgs(1), drain)
	add("remove COORDINATOR", "Take a coordinator out of the cluster, by its id or address", cobra.ExactArgs(1), remove)
	add("transfer [COORDINATOR]", "Make another coordinator the leader", cobra.MaximumNArgs(1), transfer)
	add("backup FILE", "Save the catalog and the compiled plans", cobra.ExactArgs(1), backup)
	add("restore FILE", "Load a backup into a cluster that has its service id and no queries", cobra.ExactArgs(1), restore)
	cmd.AddCommand(statusCommand(server))
	return cmd
}

func statusCommand(server *clientFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "List the coordinators, workers and queries", Args: cobra.NoArgs}
	format := shell.Table
	cmd.Flags().VarP(&format, "output", "o", "how to print it; json gives one object")
	tasks := cmd.Flags().Bool("tasks", false, "also list each task")
	cmd.RunE = server.run(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		status, err := c.Admin().GetClusterStatus(cmd.Context(), &pb.GetClusterStatusRequest{Tasks: *tasks})
		if err != nil {
			return err
		}
		return shell.New(c, format, os.Stdout, os.Stderr).ShowStatus(status)
	})
	return cmd
}

func drain(ctx context.Context, admin pb.AdminServiceClient, worker string) (string, error) {
	_, err := admin.Drain(ctx, &pb.DrainRequest{Worker: worker})
	return "Drained worker " + worker, err
}

func remove(ctx context.Context, admin pb.AdminServiceClient, coordinator string) (string, error) {
	_, err := admin.RemoveCoordinator(ctx, &pb.RemoveCoordinatorRequest{Coordinator: coordinator})
	return "Removed coordinator " + coordinator, err
}

func transfer(ctx context.Context, admin pb.AdminServiceClient, coordinator string) (string, error) {
	_, err := admin.TransferLeadership(ctx, &pb.TransferLeadershipRequest{Coordinator: coordinator})
	return "Transferred the leadership", err
}

// backup replaces the file in one step, so that a failure leaves the last backup whole.
func backup(ctx context.Context, admin pb.AdminServiceClient, path string) (string, error) {
	response, err := admin.Backup(ctx, &pb.BackupRequest{})
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	return "Saved the backup to " + path, renameio.WriteFile(path, response.GetBackup(), 0o600)
}

func restore(ctx context.Context, admin pb.AdminServiceClient, path string) (string, error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	response, err := admin.Restore(ctx, &pb.RestoreRequest{Backup: saved})
	if err != nil {
		return "", err
	}
	message := fmt.Sprintf("Restored streams and tables: %d, queries: %d", response.Sources, response.Queries)
	// A cluster of a later build may have read what this one cannot.
	stored, _ := metastore.ReadBackup(saved)
	for _, deletion := range stored.GetDeletions() {
		message += fmt.Sprintf("\nTopic %s was being deleted at the time of the backup. If it is still there and its name has not been reused, delete it and its schemas.",
			strings.Join(deletion.Topics, ", "))
	}
	return message, nil
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the SQL that creates a cluster's types, streams, tables and queries",
		Args:  cobra.NoArgs,
	}
	server := addClientFlags(cmd.Flags())
	path := cmd.Flags().String("backup", "", "read this backup `FILE` instead of a running cluster")
	modules := cmd.Flags().String("modules", "", "write the WebAssembly modules that the SQL names to `DIR`")
	cmd.RunE = server.run(func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
		saved := &pb.BackupResponse{}
		if *path != "" {
			saved.Backup, err = os.ReadFile(*path)
		} else {
			saved, err = c.Admin().Backup(cmd.Context(), &pb.BackupRequest{})
		}
		if err != nil {
			return err
		}
		stored, err := metastore.ReadBackup(saved.GetBackup())
		if err != nil {
			return fmt.Errorf("cannot read the backup: %w", err)
		}
		script, err := export.Script(stored.GetCatalog())
		if err != nil {
			return err
		}
		if *modules != "" {
			if err := export.WriteModules(stored.GetCatalog(), *modules); err != nil {
				return err
			}
		} else if len(stored.GetCatalog().GetModules()) > 0 {
			fmt.Fprintln(os.Stderr, "warning: the SQL names WebAssembly modules; --modules DIR writes them, for the directory of the script")
		}
		if isTerminal(os.Stdout) {
			script = display.Printable(script)
		}
		_, err = fmt.Print(script)
		return err
	})
	return cmd
}
