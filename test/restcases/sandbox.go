package restcases

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/standalone"
)

// sandbox is one case's server, and what the case has done to it.
type sandbox struct {
	server   *standalone.Server
	http     *http.Client
	kafka    *kgo.Client
	admin    *kadm.Client
	registry testcase.LenientRegistry

	// The server keeps no session, so these go with every request.
	properties map[string]any
	variables  map[string]string
	// layouts holds, by topic, that of its latest stream or table.
	layouts map[string]*pb.Topic
	inputs  map[position]bool
}

// position is a record's place in Kafka.
type position struct {
	topic     string
	partition int32
	offset    int64
}

func startSandbox(ctx context.Context) (_ *sandbox, err error) {
	s := &sandbox{
		http: &http.Client{Transport: &http.Transport{}}, registry: testcase.LenientRegistry{Memory: registry.NewMemory()},
		properties: map[string]any{"auto.offset.reset": "earliest", "cache.max.bytes.buffering": 0},
		variables:  map[string]string{}, layouts: map[string]*pb.Topic{}, inputs: map[position]bool{},
	}
	var config standalone.Config
	config.Registry, config.Logger = s.registry, slog.New(slog.DiscardHandler)
	config.Worker.CommitInterval, config.Worker.Executors = 10*time.Millisecond, 1
	// No worker is lost here, however busy the machine is.
	config.Coordinator.WorkerTimeout = patience
	if s.server, err = standalone.Start(ctx, config); err != nil {
		return nil, err
	}
	s.kafka, err = kgo.NewClient(kgo.SeedBrokers(s.server.Kafka), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return nil, errors.Join(err, s.server.Stop())
	}
	s.admin = kadm.NewClient(s.kafka)
	return s, nil
}

func (s *sandbox) stop() error {
	s.kafka.Close()
	s.http.CloseIdleConnections()
	return s.server.Stop()
}

// inspect asks the server, past the API that is under test, for what the runner needs to know.
func (s *sandbox) inspect(ctx context.Context, sql string) (*pb.StatementResult, error) {
	response, err := s.server.Coordinator.SluiceService().Execute(ctx, &pb.ExecuteRequest{Sql: sql, Session: &pb.Session{Variables: s.variables}})
	if err != nil {
		return nil, err
	}
	return response.Results[0], nil
}
