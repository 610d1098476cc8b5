package coordinator_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func TestStatements(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	n := c.nodes[0]
	c.startWorker("w", n)
	n.awaitLoad(0)
	// The statements run in order. Each result, or error, must hold the text.
	for _, step := range []struct {
		sql, want string
		code      codes.Code
	}{
		{sql: `SHOW STREAMS;`, want: "KSQL_PROCESSING_LOG|"},
		{sql: createOrders + `DESCRIBE orders;`, want: "ID|STRING|KEY\nQTY|INT"},
		{sql: createOrders, want: "ORDERS", code: codes.InvalidArgument},
		{sql: createTotals + `SHOW TABLES;`, want: "TOTALS|@totals|JSON|JSON"},
		{sql: `SHOW QUERIES;`, want: "CTAS_TOTALS_0|PERSISTENT|RUNNING|ORDERS|TOTALS|40"},
		{sql: `EXPLAIN CTAS_TOTALS_0;`, want: "[rows: 40]"},
		{sql: `EXPLAIN SELECT * FROM orders EMIT CHANGES;`, want: "Fragment 0"},
		{sql: `EXPLAIN SELECT * FROM totals WHERE id = 'a';`, want: "CTAS_TOTALS_0"},
		{sql: `PAUSE CTAS_TOTALS_0; DESCRIBE orders EXTENDED;`, want: "CTAS_TOTALS_0|PERSISTENT|PAUSED"},
		{sql: `RESUME ALL; SHOW QUERIES EXTENDED;`, want: "0|3|RUNNING|127.0.0.1:"},
		{sql: `SHOW TOPICS EXTENDED;`, want: "@orders|4|1|0|0"},
		{sql: `SHOW ALL TOPICS;`, want: "changelog-0|4|1"},
		{sql: `ASSERT TOPIC '@orders' WITH (PARTITIONS=4);`, want: "exists"},
		{sql: `ASSERT TOPIC '@orders' WITH (PARTITIONS=3) TIMEOUT 1 MILLISECOND;`, want: "has 4 partitions", code: codes.FailedPrecondition},
		{sql: `ASSERT NOT EXISTS SCHEMA SUBJECT 'nothing';`, want: "does not exist"},
		{sql: `CREATE TYPE money AS DECIMAL(9, 2); SHOW TYPES;`, want: "MONEY|DECIMAL(9, 2)"},
		{sql: `DEFINE kind = 'money'; DROP TYPE ${kind}; SHOW VARIABLES;`, want: "kind|money"},
		{sql: `SET 'auto.offset.reset' = 'earliest'; SHOW PROPERTIES;`, want: "auto.offset.reset|earliest|SESSION"},
		{sql: `SHOW FUNCTIONS;`, want: "SUM|AGGREGATE"},
		{sql: `DESCRIBE FUNCTION cuont;`, want: "COUNT", code: codes.InvalidArgument},
		{sql: `DESCRIBE FUNCTION count;`, want: "COUNT("},
		{sql: `DROP TABLE totals; SHOW STRAEMS;`, want: "line 1:25", code: codes.InvalidArgument},
		{sql: `SELECT * FROM totals;`, want: "Query", code: codes.InvalidArgument},
		{sql: `DROP TABLE totals DELETE TOPIC; ASSERT NOT EXISTS TOPIC '@totals' TIMEOUT 1 MILLISECOND;`, want: "does not exist"},
		// Of its eight tasks, four read the source.
		{sql: `CREATE TABLE sizes WITH (KAFKA_TOPIC='@sizes') AS SELECT qty, COUNT(*) FROM orders GROUP BY qty; SHOW QUERIES;`, want: "SIZES|40|12|"},
	} {
		response, err := n.try(step.sql)
		got := status.Convert(err).Message()
		if err == nil {
			got = resultText(response.Results[len(response.Results)-1])
		}
		if status.Code(err) != step.code || !strings.Contains(got, c.expand(step.want)) {
			t.Errorf("%s\ngave %v: %s\nwant %v: %s", step.sql, status.Code(err), got, step.code, step.want)
		}
	}
}

func TestDroppedQueryLeavesNoTopicOrGroup(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	n := c.nodes[0]
	c.startWorker("w", n)
	id := n.execute(createOrders + `CREATE TABLE sizes WITH (KAFKA_TOPIC='@sizes') AS SELECT qty, COUNT(*) FROM orders GROUP BY qty;`).QueryId
	n.awaitLoad(8)
	client := must(c.config.Kafka.NewClient())(t)
	defer client.Close()
	commit := kmsg.NewPtrOffsetCommitRequest()
	commit.Group = kafka.Names{ServiceID: c.config.ServiceID}.Group(id)
	orders := must(c.kafka.Topic(t.Context(), c.expand("@orders")))(t)
	commit.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: orders.Name, TopicID: [16]byte(orders.ID), Partitions: []kmsg.OffsetCommitRequestTopicPartition{{}}}}
	awaitKafka := func(topics int, group bool) {
		eventually(t, func() error {
			if group {
				must(commit.RequestWith(t.Context(), client))(t)
			}
			groups := must(kmsg.NewPtrListGroupsRequest().RequestWith(t.Context(), client))(t).Groups
			if left := c.internalTopics(); len(left) != topics || slices.ContainsFunc(groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == commit.Group }) != group {
				return fmt.Errorf("there are the topics %v and the groups %v", left, groups)
			}
			return nil
		})
	}
	awaitKafka(4, true)
	n.execute(`DROP TABLE sizes; ASSERT TOPIC '@sizes';`)
	awaitKafka(0, false)
	// Offsets that were on their way arrive late.
	must(commit.RequestWith(t.Context(), client))(t)
	awaitKafka(0, false)
}

func TestFailureCarriesItsPlaceAndEarlierResults(t *testing.T) {
	t.Parallel()
	_, err := newCluster(t, 1).nodes[0].try(strings.Repeat("SHOW FUNCTIONS;", 10) + createOrders + "\n  DESCRIBE ordres;")
	mistake, earlier := detail[*pb.SqlError](err), detail[*pb.ExecuteResponse](err)
	if mistake.GetLine() != 2 || mistake.GetColumn() != 12 || !strings.Contains(mistake.GetSuggestion(), "ORDERS") || len(earlier.GetResults()) != 11 {
		t.Errorf("got %v with %v and %d results", err, mistake, len(earlier.GetResults()))
	}
}

func TestUnreachableKafkaIsNamed(t *testing.T) {
	t.Parallel()
	// The listener takes connections and never answers.
	mute := listen(t, "127.0.0.1:0")
	defer mute.Close()
	n := newCluster(t, 1, func(c *coordinator.Config) { c.Kafka.Brokers = []string{mute.Addr().String()} }).nodes[0]
	if _, err := n.try(createOrders); status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), mute.Addr().String()) {
		t.Errorf("got %v", err)
	}
	if check := must(health.NewHealthClient(n.conn).Check(t.Context(), &health.HealthCheckRequest{}))(t); check.Status != health.HealthCheckResponse_NOT_SERVING {
		t.Errorf("the health is %v", check)
	}
}

func textRow(cells ...string) *pb.Row {
	row := &pb.Row{}
	for _, cell := range cells {
		row.Values = append(row.Values, &pb.Value{Kind: &pb.Value_String_{String_: cell}})
	}
	return row
}

func TestInsertAcknowledgesUpToABadRow(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	n := c.nodes[0]
	n.execute(createOrders)
	stream := must(n.sql.Insert(t.Context()))(t)
	for _, request := range []*pb.InsertRequest{
		{Target: "orders", Rows: []*pb.Row{textRow("a", "1"), textRow("b", "2")}},
		{Columns: []string{"qty", "rowtime", "id"}, Rows: []*pb.Row{textRow("3", "0", "c")}},
		{Rows: []*pb.Row{textRow("4", "0", "d"), textRow("five", "0", "e")}},
	} {
		must(0, stream.Send(request))(t)
	}
	for _, want := range []int64{2, 3} {
		if got := must(stream.Recv())(t).RowsWritten; got != want {
			t.Fatalf("%d rows are acknowledged, want %d", got, want)
		}
	}
	if _, err := stream.Recv(); status.Code(err) != codes.InvalidArgument || detail[*pb.RowError](err).GetRow() != 4 {
		t.Errorf("the bad row gave %v", err)
	}
	var got []string
	for _, record := range kafkatest.Consume(t, c.config.Kafka.Brokers, c.expand("@orders"), 3) {
		got = append(got, fmt.Sprintf("%s %s %t", record.Key, record.Value, record.Timestamp.UnixMilli() == 0))
	}
	if slices.Sort(got); !slices.Equal(got, []string{`"a" {"QTY":1} false`, `"b" {"QTY":2} false`, `"c" {"QTY":3} true`}) {
		t.Errorf("the topic holds %q", got)
	}
}

func TestInsertValuesFollowsARecreatedTopic(t *testing.T) {
	t.Parallel()
	n := newCluster(t, 1).nodes[0]
	n.execute(createOrders + `INSERT INTO orders VALUES ('old', 1); DROP STREAM orders DELETE TOPIC;` + createOrders)
	must(n.sql.Execute(t.Context(), &pb.ExecuteRequest{
		Sql:        `INSERT INTO orders VALUES (?, 2); INSERT INTO orders VALUES (?, 3);`,
		Parameters: textRow("it's", "new").Values,
	}))(t)
	rows := strings.Join(must(n.query(`PRINT '@orders' FROM BEGINNING LIMIT 2;`))(t), "\n")
	if !strings.Contains(rows, `it's"|{"QTY":2}`) || !strings.Contains(rows, `new"|{"QTY":3}`) {
		t.Errorf("PRINT shows %s", rows)
	}
}

func TestPushQueryIsSeenAndEndedFromAnyNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.startWorker("w", c.nodes...)
	c.nodes[0].execute(createOrders + `INSERT INTO orders VALUES ('a', 1);`)
	if rows := must(c.nodes[1].query(`SELECT * FROM orders;`))(t); !slices.Equal(rows, []string{"0"}) {
		t.Errorf("a pull query of a stream starts at %v", rows)
	}
	stream := must(c.nodes[1].sql.Query(t.Context(), &pb.QueryRequest{Sql: `SELECT * FROM orders EMIT CHANGES;`}))(t)
	id := must(stream.Recv())(t).Header.GetQueryId()
	if rows := rowsText(must(stream.Recv())(t).Rows); !slices.Equal(rows, []string{"1"}) {
		t.Errorf("a push query starts at %v", rows)
	}
	if shown := resultText(c.nodes[2].execute(`SHOW QUERIES;`)); !strings.Contains(shown, id+"|PUSH|RUNNING") {
		t.Errorf("%s is not in %s", id, shown)
	}
	c.nodes[2].execute(`TERMINATE ` + id + `;`)
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("a terminated query ended with %v", err)
	}
}
