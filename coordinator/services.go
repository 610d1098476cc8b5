package coordinator

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/sluice-sql/sluice/coordinator/execute"
	"github.com/sluice-sql/sluice/coordinator/ingest"
	"github.com/sluice-sql/sluice/coordinator/query"
	"github.com/sluice-sql/sluice/internal/node/metrics"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Register adds the coordinator's services, and gRPC's health service, to a server.
// Raft's traffic comes through it too.
func (c *Coordinator) Register(server grpc.ServiceRegistrar) {
	c.store.Register(server)
	pb.RegisterSluiceServiceServer(server, c.sluice)
	pb.RegisterAdminServiceServer(server, c.admin)
	pb.RegisterControlServiceServer(server, c.control)
	pb.RegisterPeerServiceServer(server, c.peer)
	grpc_health_v1.RegisterHealthServer(server, c.health)
}

// SluiceService returns the service that runs SQL, for callers in the same process.
func (c *Coordinator) SluiceService() pb.SluiceServiceServer { return c.sluice }

// AdminService returns the service that operates the cluster, for callers in the same process.
func (c *Coordinator) AdminService() pb.AdminServiceServer { return c.admin }

// Ready returns nil once the coordinator can run statements, or says within seconds what is missing.
func (c *Coordinator) Ready(ctx context.Context) error { return c.health.Ready(ctx) }

// KafkaClusterID asks Kafka for its id.
func (c *Coordinator) KafkaClusterID(ctx context.Context) (string, error) {
	return c.health.KafkaClusterID(ctx)
}

// ScriptDone is closed once the queries file has been applied or waits for a rebuild, and at once if there is no file.
func (c *Coordinator) ScriptDone() <-chan struct{} { return c.scriptDone }

// Collect gives the coordinator's metrics. Those of the whole cluster come from the leader alone.
func (c *Coordinator) Collect(s metrics.Scrape) {
	c.store.Collect(s)
	c.pushes.Collect(s)
	c.leadership.Collect(s)
}

// sluiceService joins the three packages that serve the calls of SluiceService.
type sluiceService struct {
	pb.UnimplementedSluiceServiceServer
	execute *execute.Service
	query   *query.Service
	ingest  *ingest.Service
}

func (s sluiceService) Execute(ctx context.Context, request *pb.ExecuteRequest) (*pb.ExecuteResponse, error) {
	return s.execute.Execute(ctx, request)
}

func (s sluiceService) Apply(request *pb.ApplyRequest, stream pb.SluiceService_ApplyServer) error {
	return s.execute.Apply(request, stream)
}

func (s sluiceService) Query(request *pb.QueryRequest, stream pb.SluiceService_QueryServer) error {
	return s.query.Query(request, stream)
}

func (s sluiceService) Lookup(stream pb.SluiceService_LookupServer) error {
	return s.query.Lookup(stream)
}

func (s sluiceService) Describe(ctx context.Context, request *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	return s.query.Describe(ctx, request)
}

func (s sluiceService) Insert(stream pb.SluiceService_InsertServer) error {
	return s.ingest.Insert(stream)
}
