package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// cluster is some coordinators in this process, over real gRPC and a test broker.
type cluster struct {
	t      *testing.T
	config coordinator.Config
	kafka  *kafka.Admin
	// prefix stands for @ in SQL, and keeps topics apart on a shared broker.
	prefix string
	nodes  []*node
}

type node struct {
	*cluster
	config coordinator.Config
	conn   *grpc.ClientConn
	sql    pb.SluiceServiceClient
	admin  pb.AdminServiceClient
	// kill cuts the node off with no goodbye, and returns what Run did.
	kill func() error
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func listen(t *testing.T, address string) net.Listener {
	return must(net.Listen("tcp", address))(t)
}

// testLogger writes to the test's output until the test ends. Raft's goroutines may outlive it.
func testLogger(t *testing.T) *slog.Logger {
	r, w := io.Pipe()
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(t.Output(), r) })
	t.Cleanup(func() { _ = w.Close(); copying.Wait() })
	return slog.New(slog.NewTextHandler(w, nil))
}

func newCluster(t *testing.T, size int, adjust ...func(*coordinator.Config)) *cluster {
	c := &cluster{t: t, prefix: kafkatest.Name("t"), config: coordinator.Config{
		ServiceID: kafkatest.Name("s"), Kafka: kafka.Settings{Brokers: kafkatest.Brokers(t)}, Registry: registry.NewMemory(),
		PartitionCheck: 100 * time.Millisecond, Logger: testLogger(t),
	}}
	for _, change := range adjust {
		change(&c.config)
	}
	c.kafka = must(kafka.NewAdmin(c.config.Kafka))(t)
	t.Cleanup(c.kafka.Close)
	config := c.config
	var listeners []net.Listener
	for range size {
		listener := listen(t, "127.0.0.1:0")
		listeners, config.Peers = append(listeners, listener), append(config.Peers, listener.Addr().String())
	}
	for _, listener := range listeners {
		config.DataDir = t.TempDir()
		c.nodes = append(c.nodes, c.start(config, listener))
	}
	return c
}

func (c *cluster) start(config coordinator.Config, listener net.Listener) *node {
	config.Address = listener.Addr().String()
	service := must(coordinator.New(config))(c.t)
	server := grpc.NewServer()
	service.Register(server)
	go func() { _ = server.Serve(listener) }()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- service.Run(ctx) }()

	n := &node{cluster: c, config: config, conn: must(grpc.NewClient(config.Address, grpc.WithTransportCredentials(insecure.NewCredentials())))(c.t)}
	n.sql, n.admin = pb.NewSluiceServiceClient(n.conn), pb.NewAdminServiceClient(n.conn)
	n.kill = sync.OnceValue(func() error {
		server.Stop()
		cancel()
		return errors.Join(<-done, n.conn.Close())
	})
	c.t.Cleanup(func() { _ = n.kill() })
	return n
}

// eventually polls until check has no complaint.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (c *cluster) expand(text string) string { return strings.ReplaceAll(text, "@", c.prefix) }

func (n *node) try(sql string) (*pb.ExecuteResponse, error) {
	return n.sql.Execute(n.t.Context(), &pb.ExecuteRequest{Sql: n.expand(sql)})
}

// execute returns the last statement's result.
func (n *node) execute(sql string) *pb.StatementResult {
	n.t.Helper()
	results := must(n.try(sql))(n.t).Results
	return results[len(results)-1]
}

// query returns a query's rows as text, in order.
func (n *node) query(sql string) ([]string, error) {
	stream, err := n.sql.Query(n.t.Context(), &pb.QueryRequest{Sql: n.expand(sql)})
	var rows []string
	for err == nil {
		var response *pb.QueryResponse
		response, err = stream.Recv()
		rows = append(rows, rowsText(response.GetRows())...)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	slices.Sort(rows)
	return rows, err
}

func rowsText(rows []*pb.Row) []string {
	var texts []string
	for _, row := range rows {
		var cells []string
		for _, value := range row.Values {
			cell := value.GetString_()
			if integer, ok := value.Kind.(*pb.Value_Integer); ok {
				cell = fmt.Sprint(integer.Integer)
			}
			cells = append(cells, cell)
		}
		texts = append(texts, strings.Join(cells, "|"))
	}
	return texts
}

func resultText(result *pb.StatementResult) string {
	lines := append([]string{result.Message}, result.Warnings...)
	for _, table := range result.Tables {
		lines = append(lines, rowsText(table.Rows)...)
	}
	return strings.Join(lines, "\n")
}

func detail[T any](err error) T {
	for _, d := range status.Convert(err).Details() {
		if found, ok := d.(T); ok {
			return found
		}
	}
	return *new(T)
}

func (n *node) status() *pb.GetClusterStatusResponse {
	n.t.Helper()
	return must(n.admin.GetClusterStatus(n.t.Context(), &pb.GetClusterStatusRequest{Tasks: true}))(n.t)
}

// roles returns the leader, as the node knows it, and the others.
func (n *node) roles() (leader *node, followers []*node) {
	for _, member := range n.status().Coordinators {
		other := n.nodes[slices.IndexFunc(n.nodes, func(o *node) bool { return o.config.Address == member.Address })]
		if member.Leader {
			leader = other
		} else {
			followers = append(followers, other)
		}
	}
	return leader, followers
}

// awaitLoad waits until all queries run and the workers hold these numbers of tasks, from least to most.
func (n *node) awaitLoad(want ...int32) {
	n.t.Helper()
	eventually(n.t, func() error {
		s := n.status()
		var load []int32
		for _, worker := range s.Workers {
			load = append(load, worker.ActiveTasks)
		}
		slices.Sort(load)
		if !slices.Equal(load, want) || slices.ContainsFunc(s.Queries, func(q *pb.QueryDescription) bool { return q.State != pb.QueryState_QUERY_STATE_RUNNING }) {
			return fmt.Errorf("want the load %v in %v", want, s)
		}
		return nil
	})
}

// internalTopics lists the cluster's changelogs and shuffles.
func (c *cluster) internalTopics() []kafka.Topic {
	return slices.DeleteFunc(must(c.kafka.Topics(c.t.Context()))(c.t), func(topic kafka.Topic) bool {
		names := kafka.Names{ServiceID: c.config.ServiceID}
		return !strings.HasPrefix(topic.Name, names.Prefix()) || topic.Name == names.DeadLetters()
	})
}

const (
	createOrders = `CREATE STREAM orders (id STRING KEY, qty INT) WITH (KAFKA_TOPIC='@orders', FORMAT='JSON', PARTITIONS=4);`
	createTotals = `CREATE TABLE totals WITH (KAFKA_TOPIC='@totals') AS SELECT id, SUM(qty) AS qty FROM orders GROUP BY id;`
	createBig    = `CREATE STREAM big WITH (KAFKA_TOPIC='@big') AS SELECT * FROM orders WHERE qty > 9;`
)
