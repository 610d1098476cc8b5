package standalone_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/coordinator/headless"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/standalone/node"
	"github.com/sluice-sql/sluice/test/sluicetest"
	"github.com/sluice-sql/sluice/worker"
	"github.com/sluice-sql/sluice/worker/state/rocks"
)

// insertedAt is recent, or Kafka would refuse or delete the record.
var insertedAt = time.Now()

var queriesFile = `DEFINE format = 'JSON';
CREATE STREAM near (n INT) WITH (KAFKA_TOPIC = '@near', VALUE_FORMAT = '${format}', PARTITIONS = 1);
CREATE STREAM far (n INT) WITH (KAFKA_TOPIC = '@far', VALUE_FORMAT = '${format}', PARTITIONS = 1);
INSERT INTO far SELECT * FROM near;
INSERT INTO near (ROWTIME, n) VALUES (` + fmt.Sprint(insertedAt.UnixMilli()) + `, 1);
`

// site is a Kafka and a data directory that servers come and go on. In SQL, @ stands for its topics' prefix.
type site struct {
	t           *testing.T
	brokers     []string
	prefix, dir string
}

func newSite(t *testing.T, brokers []string) *site {
	return &site{t, brokers, kafkatest.Name("headless"), t.TempDir()}
}

func (s *site) start(ctx context.Context, sql string) (_ *standalone.Server, err error) {
	var config standalone.Config
	config.Kafka.Brokers, config.ServiceID, config.DataDir, config.Logger = s.brokers, s.prefix, s.dir, slog.New(slog.DiscardHandler)
	config.Worker.OpenDisk = func(dir string, memoryBytes int64) (worker.Disk, error) { return rocks.Open(dir, memoryBytes) }
	if config.Coordinator.Script, err = headless.Read("q.sql", strings.ReplaceAll(sql, "@", s.prefix), false); err != nil {
		return nil, err
	}
	return standalone.Start(ctx, config)
}

// expect runs a server until it has the file's one query, and the values in NEAR.
func (s *site) expect(sql string, values int) {
	s.t.Helper()
	server, err := s.start(s.t.Context(), sql)
	if err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = server.Stop() }()
	checkOnce(s.t, server.Coordinator, s.brokers, s.prefix, values)
}

func (s *site) refused(sql, want string) {
	s.t.Helper()
	if server, err := s.start(s.t.Context(), sql); err == nil {
		_ = server.Stop()
		s.t.Fatalf("the server started with:\n%s", sql)
	} else if !strings.Contains(err.Error(), want) {
		s.t.Errorf("want %q, got %v", want, err)
	}
}

func checkOnce(t *testing.T, c *coordinator.Coordinator, brokers []string, prefix string, values int) {
	t.Helper()
	status, err := c.AdminService().GetClusterStatus(t.Context(), &pb.GetClusterStatusRequest{})
	if err != nil || len(status.Queries) != 1 {
		t.Fatalf("want one query, got %v, %v", status.GetQueries(), err)
	}
	ends, err := kafkatest.Admin(t, brokers).ListEndOffsets(t.Context(), prefix+"near")
	if end, _ := ends.Lookup(prefix+"near", 0); err != nil || end.Offset != int64(values) {
		t.Fatalf("want %d records, got %d, %v", values, end.Offset, err)
	}
	if copies := kafkatest.Consume(t, brokers, prefix+"far", values); len(copies) != values {
		t.Fatalf("want %d copies, got %d", values, len(copies))
	}
}

func TestQueriesFileAcrossRestarts(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Brokers(t))
	s.expect(queriesFile, 1)
	s.expect("-- Layout and comments may change.\r\n"+strings.NewReplacer("\n", "\r\n\r\n", "INSERT INTO", "insert  into").Replace(queriesFile), 1)
	s.refused(strings.Replace(queriesFile, "SELECT *", "SELECT n + 1 AS n", 1), "q.sql:4:13: query INSERTQUERY_0, which the files do not define")
	s.expect(strings.Replace(queriesFile, "far SELECT *", "far WITH (QUERY_ID = 'copy') SELECT *", 1), 1)
	s.expect(strings.Replace(queriesFile, "far SELECT * FROM near", "far WITH (QUERY_ID = 'copy') SELECT * FROM near WHERE n > 0", 1), 1)
	s.expect(queriesFile[:strings.LastIndex(queriesFile, "INSERT INTO far")], 1)
	longer := strings.Replace(queriesFile, "far SELECT", "far WITH (QUERY_ID = 'copy') SELECT", 1) + "INSERT INTO near VALUES (2);\n"
	s.refused(longer+"INSERT INTO nowhere VALUES (3);", "q.sql:7:13: there is no stream or table named NOWHERE")
	s.expect(longer+"INSERT INTO near VALUES (2), (2);", 4)
}

func TestQueriesFileIsCheckedFirst(t *testing.T) {
	for sql, want := range map[string]string{
		"-- nothing":                                          "no statements in q.sql",
		"DROP TYPE a;\nDROP STRAEM b;":                        "q.sql:2:6: expected",
		"SELECT * FROM near EMIT CHANGES;":                    "cannot be applied",
		"CREATE SINK CONNECTOR c WITH ('password' = 'plum');": "cannot be applied",
		"SET 'auto.offset.rest' = 'earliest';":                "unknown property",
	} {
		if _, err := headless.Read("q.sql", sql, false); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "plum") {
			t.Errorf("%s: want %q, got %v", sql, want, err)
		}
	}
}

// The server stops while an INSERT is on its way, and cannot know whether Kafka has it.
func TestInterruptedInsert(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ arrived, edited bool }{
		"lost": {}, "arrived": {arrived: true}, "lost and then edited": {edited: true}, "arrived and then edited": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, err := kfake.NewCluster(kfake.NumBrokers(1))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(broker.Close)
			s := newSite(t, broker.ListenAddrs())
			ctx, interrupt := context.WithCancel(t.Context())
			broker.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
				produce := request.(*kmsg.ProduceRequest)
				if produce.TransactionID != nil || !bytes.Contains(produce.Topics[0].Partitions[0].Records, []byte(`{"N":1}`)) {
					return nil, nil, false
				}
				interrupt()
				return nil, nil, true // It is never answered.
			})
			if _, err := s.start(ctx, queriesFile); !errors.Is(err, context.Canceled) {
				t.Fatalf("the start should have been interrupted: %v", err)
			}
			if c.arrived {
				kafkatest.Produce(t, s.brokers, &kgo.Record{Topic: s.prefix + "near", Value: []byte(`{"N":1}`), Timestamp: insertedAt})
			}
			sql := queriesFile
			if c.edited {
				sql = strings.Replace(sql, ", 1);", ", 9);", 1)
			}
			if c.arrived && c.edited {
				s.expect(sql, 2)
			} else {
				s.expect(sql, 1)
			}
		})
	}
}

func TestCoordinatorsShareAQueriesFile(t *testing.T) {
	t.Parallel()
	brokers, prefix := kafkatest.Brokers(t), kafkatest.Name("headless")
	// The ASSERT holds them back until all three can race.
	sql := "ASSERT TOPIC @gate TIMEOUT 2 MINUTES;" + queriesFile + strings.Repeat("INSERT INTO near VALUES (2);", 19)
	script, err := headless.Read("q.sql", strings.ReplaceAll(sql, "@", prefix), false)
	if err != nil {
		t.Fatal(err)
	}
	config := node.Config{Listen: "127.0.0.1:0", ServiceID: prefix, Logger: slog.New(slog.DiscardHandler)}
	config.Kafka.Brokers = brokers
	var nodes []*node.Node
	var addresses []string
	for range 3 {
		n, err := node.Start(config, node.Roles{Coordinator: &coordinator.Config{Script: script, Join: addresses}, Worker: &worker.Config{}})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = n.Stop() })
		sluicetest.Eventually(t, func() error { return n.Coordinator.Ready(t.Context()) })
		nodes, addresses = append(nodes, n), append(addresses, n.Address)
	}
	if err := nodes[0].Ready(t.Context()); err == nil || !strings.Contains(err.Error(), "queries file") {
		t.Errorf("a node is not ready before its file has run: %v", err)
	}
	kafkatest.Produce(t, brokers, &kgo.Record{Topic: prefix + "gate"})
	for _, n := range nodes {
		sluicetest.Eventually(t, func() error { return n.Ready(t.Context()) })
	}
	checkOnce(t, nodes[2].Coordinator, brokers, prefix, 20)
}

func TestHeadlessRefusesChanges(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "queries.sql")
	if err := os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(queriesFile, "@", "")), 0o600); err != nil {
		t.Fatal(err)
	}
	c := sluicetest.Connect(t, sluicetest.Serve(t, "standalone", "--queries-file", path).Address)
	for _, sql := range []string{
		"CREATE STREAM more AS SELECT * FROM near", "INSERT INTO far SELECT * FROM near", "DROP STREAM IF EXISTS far", "CREATE TYPE t AS INT",
		"ALTER STREAM near ADD COLUMN m INT", "TERMINATE ALL", "ALTER SYSTEM 'auto.offset.reset' = 'earliest'", "DROP CONNECTOR c",
	} {
		if _, err := c.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "runs a queries file") {
			t.Errorf("%s: got %v", sql, err)
		}
	}
	sluicetest.Exec(t, c, "SET 'auto.offset.reset' = 'earliest'; SHOW QUERIES; DESCRIBE far; PAUSE ALL; RESUME ALL; INSERT INTO near VALUES (2);")
}
