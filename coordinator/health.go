package coordinator

import (
	"context"

	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// The names that the health service knows beside "", which is both of them together.
const (
	HealthMetastore = "metastore"
	HealthKafka     = "kafka"
)

// Ready returns once the coordinator can run statements: it is in touch with a leader and
// with Kafka. Otherwise it says, within seconds, which is missing.
func (c *Coordinator) Ready(ctx context.Context) error {
	if _, err := c.KafkaClusterID(ctx); err != nil {
		return err
	}
	_, err := c.read(ctx)
	return err
}

// KafkaClusterID asks Kafka for its id.
func (c *Coordinator) KafkaClusterID(ctx context.Context) (string, error) {
	cluster, err := c.kafka.Cluster(ctx)
	return cluster.ID, err
}

type healthService struct {
	health.UnimplementedHealthServer
	c *Coordinator
}

func (s healthService) Check(ctx context.Context, request *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	var err error
	switch request.Service {
	case "":
		err = s.c.Ready(ctx)
	case HealthMetastore:
		_, err = s.c.store.Read(ctx)
	case HealthKafka:
		_, err = s.c.KafkaClusterID(ctx)
	default:
		return nil, status.Errorf(codes.NotFound, "the health checks are %q, %q and %q", "", HealthMetastore, HealthKafka)
	}
	if err != nil || s.c.open.Err() != nil {
		return &health.HealthCheckResponse{Status: health.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING}, nil
}
