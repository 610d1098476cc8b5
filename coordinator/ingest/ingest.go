// Package ingest writes rows to the topics of streams and tables: those of the Insert call,
// and those of INSERT ... VALUES and DELETE.
package ingest

import (
	"context"
	"errors"
	"log/slog"

	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// Service is safe to share.
type Service struct {
	Store    *metastore.Store
	Catalog  *ddl.Catalog
	Kafka    *kafka.Admin
	Settings kafka.Settings
	Writers  *kafka.TopicWriters
	// Registry is nil if there is no schema registry.
	Registry registry.Client
	Shutdown *rpc.Shutdown
	Logger   *slog.Logger
}

// InsertValues writes the rows of an INSERT ... VALUES or a DELETE. An error about a row points at the node.
func (s *Service) InsertValues(ctx context.Context, at syntax.Node, insert *plan.Insert) error {
	w, err := s.NewWriter(ctx, insert.Topic)
	if err != nil {
		return err
	}
	defer w.Close()
	records, err := s.Records(ctx, w, insert)
	if errors.As(err, &badRow{}) {
		return syntax.Errorf(at, "%w", err)
	} else if err != nil {
		return err
	}
	return w.Send(ctx, records).Wait(ctx)
}
