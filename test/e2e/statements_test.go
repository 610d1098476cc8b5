package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sandbox is a server with the stream READINGS, and a session that reads from the earliest offset.
type sandbox struct {
	*standalone.Server
	t      *testing.T
	client *client.Client
}

func newSandbox(t *testing.T, adjust ...func(*standalone.Config)) *sandbox {
	t.Parallel()
	server := sluicetest.Start(t, adjust...)
	s := &sandbox{server, t, sluicetest.Connect(t, server.Address)}
	s.exec(`SET 'auto.offset.reset' = 'earliest';
		CREATE STREAM readings (meter STRING KEY, kwh INT) WITH (KAFKA_TOPIC='readings', VALUE_FORMAT='JSON', PARTITIONS=1);`)
	return s
}

func (s *sandbox) exec(sql string) {
	s.t.Helper()
	sluicetest.Exec(s.t, s.client, sql)
}

func (s *sandbox) refuses(sql, reason string) {
	s.t.Helper()
	if _, err := s.client.Exec(s.t.Context(), sql); err == nil || !strings.Contains(err.Error(), reason) {
		s.t.Errorf("%s: got %v, want an error about %q", sql, err, reason)
	}
}

func (s *sandbox) produce(topic string, key string, value []byte) {
	s.t.Helper()
	kafkatest.Produce(s.t, []string{s.Kafka}, &kgo.Record{Topic: topic, Key: []byte(key), Value: value})
}

func (s *sandbox) rows(sql string) ([]string, error) {
	lines, err := queryRows(s.t, s.client, sql)
	slices.Sort(lines)
	return lines, err
}

func queryRows(t *testing.T, c *client.Client, sql string) (lines []string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	rows, err := c.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	for row, err := range rows.All() {
		if err != nil {
			return nil, err
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(row.Values()...)))
	}
	return lines, nil
}

// await waits until a query gives these rows, in sorted order.
func (s *sandbox) await(sql string, want ...string) {
	s.t.Helper()
	sluicetest.Eventually(s.t, func() error {
		got, err := s.rows(sql)
		if err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("%s gives %q (%v), want %q", sql, got, err, want)
		}
		return nil
	})
}

func TestTheProcessingLogIsAStream(t *testing.T) {
	s := newSandbox(t)
	s.exec(`CREATE STREAM shares AS SELECT meter, 60 / kwh AS share FROM readings;
		CREATE TABLE faults AS SELECT reason, COUNT(*) AS n FROM ksql_processing_log GROUP BY reason;`)
	for _, value := range []string{`{"kwh": 4}`, `{"kwh": `, `{"kwh": 0}`} {
		s.produce("readings", "m", []byte(value))
	}
	s.await("SELECT share FROM shares", "15", "<nil>")
	s.await(`SELECT "QUERY", reason, source->"TOPIC", source->offset FROM ksql_processing_log`,
		"CSAS_SHARES_0 expression readings 2", "CSAS_SHARES_0 undecodable readings 1")
	s.await("SELECT query, source->topic FROM ksql_processing_log WHERE reason = 'expression'", "CSAS_SHARES_0 readings")
	s.await("SELECT * FROM faults", "expression 1", "undecodable 1")
}

func TestABatchThatBuildsTooMuchGoesInParts(t *testing.T) {
	s := newSandbox(t)
	s.exec(strings.Repeat("INSERT INTO readings VALUES ('large', 1000000);", 10) + "INSERT INTO readings VALUES ('none', 0);")
	s.exec(`CREATE STREAM projected AS SELECT meter, 1 / kwh AS share, GENERATE_SERIES(1, kwh)[-1] AS last FROM readings;
		CREATE STREAM exploded AS SELECT meter, EXPLODE(SLICE(GENERATE_SERIES(1, kwh), 2, 2)) AS n FROM readings;`)
	s.await("SELECT share, last FROM projected", append(slices.Repeat([]string{"0 1000000"}, 10), "<nil> 0")...)
	s.await("SELECT n FROM exploded", append([]string{"0"}, slices.Repeat([]string{"2"}, 10)...)...)
	s.await("SELECT source->offset FROM ksql_processing_log", "10")
}

func TestPrintShowsEveryNthRecord(t *testing.T) {
	s := newSandbox(t)
	for kwh := range 5 {
		s.exec(fmt.Sprintf("INSERT INTO readings VALUES ('m%d', %d);", kwh, kwh))
	}
	lines, err := s.rows("PRINT readings FROM BEGINNING INTERVAL 2 LIMIT 3")
	must(t, err)
	text := strings.Join(lines, "\n")
	for kwh := range 5 {
		if shown := strings.Contains(text, fmt.Sprintf(`{"KWH":%d}`, kwh)); shown != (kwh%2 == 0) {
			t.Errorf("record %d is wrongly shown or left out:\n%s", kwh, text)
		}
	}
}

func TestAPausedQueryResumesWhereItStopped(t *testing.T) {
	s := newSandbox(t)
	s.exec(`CREATE STREAM paused AS SELECT * FROM readings; CREATE STREAM running AS SELECT * FROM readings;
		INSERT INTO readings VALUES ('a', 1);`)
	s.await("SELECT * FROM paused", "a 1")
	s.exec("PAUSE csas_paused_0;")
	// A worker takes its orders in turn, so once it runs a later query it has seen the pause.
	s.exec("CREATE STREAM later AS SELECT * FROM readings;")
	s.await("SELECT * FROM later", "a 1")
	s.exec("INSERT INTO readings VALUES ('b', 2);")
	s.await("SELECT * FROM running", "a 1", "b 2")
	s.await("SELECT * FROM paused", "a 1")
	s.exec("RESUME csas_paused_0;")
	s.await("SELECT * FROM paused", "a 1", "b 2")
}

func TestInsertSelectAddsAWriter(t *testing.T) {
	s := newSandbox(t)
	s.exec(`CREATE STREAM odd AS SELECT * FROM readings WHERE kwh > 100;
		INSERT INTO odd WITH (QUERY_ID='negative') SELECT meter, -kwh AS kwh FROM readings WHERE kwh < 0;
		INSERT INTO readings VALUES ('a', 101); INSERT INTO readings VALUES ('b', 5); INSERT INTO readings VALUES ('c', -7);`)
	s.await("SELECT * FROM odd", "a 101", "c 7")
	s.refuses("DROP STREAM odd;", "NEGATIVE")
	s.exec("TERMINATE negative; DROP STREAM odd;")
}

func TestAReplacedQueryKeepsItsStateAndPosition(t *testing.T) {
	s := newSandbox(t)
	s.exec(`CREATE TABLE used AS SELECT meter, SUM(kwh) AS total FROM readings GROUP BY meter;
		INSERT INTO readings VALUES ('a', 1); INSERT INTO readings VALUES ('a', 2);`)
	s.await("SELECT * FROM used", "a 3")
	s.refuses("CREATE OR REPLACE TABLE used AS SELECT meter, CAST(MAX(kwh) AS BIGINT) AS total FROM readings GROUP BY meter;", "SUM(KWH)")
	s.exec(`CREATE OR REPLACE TABLE used AS SELECT meter, SUM(kwh) AS total FROM readings WHERE kwh > 5 GROUP BY meter;
		INSERT INTO readings VALUES ('a', 4); INSERT INTO readings VALUES ('a', 10);`)
	s.await("SELECT * FROM used", "a 13")
}

func TestTheReadersOfAReplacedTableFindWhatItsPullQueriesDo(t *testing.T) {
	s := newSandbox(t)
	const used = "CREATE OR REPLACE TABLE used AS SELECT meter, SUM(kwh) AS total FROM readings GROUP BY meter HAVING "
	s.exec(used + `SUM(kwh) < 100; CREATE TABLE copied AS SELECT * FROM used;
		INSERT INTO readings VALUES ('a', 5); INSERT INTO readings VALUES ('b', 50); INSERT INTO readings VALUES ('c', 500);`)
	s.await("SELECT * FROM copied", "a 5", "b 50")
	s.exec(used + "SUM(kwh) > 10;")
	s.await("SELECT * FROM used", "b 50", "c 500")
	s.await("SELECT * FROM copied", "b 50", "c 500")
}

func TestASourceTableIsReadOnlyAndAnswersPullQueries(t *testing.T) {
	s := newSandbox(t)
	s.exec("CREATE SOURCE TABLE latest (meter STRING PRIMARY KEY, kwh INT) WITH (KAFKA_TOPIC='readings', VALUE_FORMAT='JSON');")
	s.exec("INSERT INTO readings VALUES ('a', 1); INSERT INTO readings VALUES ('b', 2); INSERT INTO readings VALUES ('a', 3);")
	s.await("SELECT * FROM latest", "a 3", "b 2")
	s.produce("readings", "b", nil)
	s.await("SELECT * FROM latest WHERE meter IN ('a', 'b')", "a 3")
	s.refuses("INSERT INTO latest VALUES ('c', 1);", "SOURCE")
}

func TestAssertWaitsForTopicsAndSchemas(t *testing.T) {
	s := newSandbox(t)
	s.exec("ASSERT TOPIC readings WITH (PARTITIONS=1); ASSERT NOT EXISTS TOPIC copies; ASSERT NOT EXISTS SCHEMA SUBJECT 'copies-value';")
	s.refuses("ASSERT TOPIC readings WITH (PARTITIONS=2) TIMEOUT 50 MILLISECONDS;", "readings")
	s.refuses("ASSERT SCHEMA SUBJECT 'copies-value' TIMEOUT 50 MILLISECONDS;", "copies-value")
	asserted := make(chan error)
	go func() {
		_, err := s.client.NewSession().Exec(t.Context(), "ASSERT TOPIC copies TIMEOUT 2 MINUTES; ASSERT SCHEMA SUBJECT 'copies-value' TIMEOUT 2 MINUTES;")
		asserted <- err
	}()
	s.exec("CREATE STREAM copies WITH (KAFKA_TOPIC='copies', VALUE_FORMAT='AVRO') AS SELECT * FROM readings;")
	must(t, <-asserted)
}

// avroReading registers a schema and returns a record of it. Any further fields must take no bytes.
func avroReading(t *testing.T, schemas registry.Client, subject, moreFields string, kwh byte) []byte {
	t.Helper()
	id, err := schemas.Register(t.Context(), subject, &registry.Schema{
		Type: registry.Avro, Text: `{"type": "record", "name": "Reading", "fields": [{"name": "kwh", "type": "int"}` + moreFields + `]}`,
	})
	must(t, err)
	return []byte{0, 0, 0, 0, byte(id), kwh << 1}
}

func TestAvroGoesThroughTheSandboxsRegistry(t *testing.T) {
	s := newSandbox(t)
	schemas, err := registry.Connect(s.RegistryURL, registry.Auth{})
	must(t, err)
	s.produce("metered", "a", avroReading(t, schemas, "metered-value", "", 21))
	s.exec(`CREATE STREAM metered (meter STRING KEY) WITH (KAFKA_TOPIC='metered', VALUE_FORMAT='AVRO');
		CREATE STREAM doubled AS SELECT meter, kwh * 2 AS twice FROM metered;`)
	s.await("SELECT * FROM doubled", "a 42")
	written, err := schemas.Latest(t.Context(), "DOUBLED-value")
	must(t, err)
	// The value is the second branch of a union with null, and then 42 in zigzag form.
	if got, want := kafkatest.Consume(t, []string{s.Kafka}, "DOUBLED", 1)[0].Value, []byte{0, 0, 0, 0, byte(written.ID), 2, 84}; !slices.Equal(got, want) {
		t.Errorf("the sink has %v, want %v", got, want)
	}
}

func TestARegistryOutageLosesNothing(t *testing.T) {
	schemas := registry.NewMemory()
	var down atomic.Bool
	var refused atomic.Int32
	handler := registry.Handler(schemas)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			refused.Add(1)
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	remote, err := registry.Connect(server.URL, registry.Auth{})
	must(t, err)
	s := newSandbox(t, func(config *standalone.Config) { config.Registry = remote })
	s.produce("metered", "a", avroReading(t, schemas, "metered-value", "", 1))
	s.exec(`CREATE STREAM metered (meter STRING KEY) WITH (KAFKA_TOPIC='metered', VALUE_FORMAT='AVRO');
		CREATE STREAM copies WITH (VALUE_FORMAT='JSON') AS SELECT * FROM metered;`)
	s.await("SELECT * FROM copies", "a 1")

	down.Store(true)
	s.produce("metered", "b", avroReading(t, schemas, "metered-value", `, {"name": "spare", "type": "null", "default": null}`, 2))
	s.produce("metered", "c", avroReading(t, schemas, "metered-value", "", 3))
	sluicetest.Eventually(t, func() error {
		if refused.Load() < 2 {
			return errors.New("the query has not asked for the new schema again")
		}
		return nil
	})
	s.await("SELECT * FROM copies", "a 1")
	down.Store(false)
	s.await("SELECT * FROM copies", "a 1", "b 2", "c 3")
	s.await("SELECT reason FROM ksql_processing_log WHERE reason = 'undecodable'")
}
