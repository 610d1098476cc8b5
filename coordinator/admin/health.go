package admin

import (
	"context"

	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/cluster"
	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/kafka"
)

// The names that the health service knows beside "", which is both of them together.
const (
	HealthMetastore = "metastore"
	HealthKafka     = "kafka"
)

// Health is gRPC's health service.
type Health struct {
	health.UnimplementedHealthServer
	Store    *metastore.Store
	Catalog  *ddl.Catalog
	Kafka    *kafka.Admin
	Shutdown *rpc.Shutdown
}

// Ready returns once the coordinator can run statements: it is in touch with a leader and
// with Kafka. Otherwise it says, within seconds, which is missing.
func (h *Health) Ready(ctx context.Context) error {
	if _, err := h.KafkaClusterID(ctx); err != nil {
		return err
	}
	_, err := h.Catalog.Read(ctx)
	return err
}

// KafkaClusterID asks Kafka for its id.
func (h *Health) KafkaClusterID(ctx context.Context) (string, error) {
	brokers, err := h.Kafka.Cluster(ctx)
	return brokers.ID, err
}

func (h *Health) Check(ctx context.Context, request *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.PeerTimeout)
	defer cancel()
	var err error
	switch request.Service {
	case "":
		err = h.Ready(ctx)
	case HealthMetastore:
		_, err = h.Store.Read(ctx)
	case HealthKafka:
		_, err = h.KafkaClusterID(ctx)
	default:
		return nil, status.Errorf(codes.NotFound, "the health checks are %q, %q and %q", "", HealthMetastore, HealthKafka)
	}
	if err != nil || h.Shutdown.Context().Err() != nil {
		return &health.HealthCheckResponse{Status: health.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING}, nil
}
