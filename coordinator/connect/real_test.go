package connect_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// startWorker runs a real Connect worker until the test ends, and returns its URL once it listens.
func startWorker(t *testing.T, brokers []string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().(*net.TCPAddr)
	_ = listener.Close()
	var output strings.Builder
	worker := exec.Command("../../scripts/connect", strings.Join(brokers, ","), fmt.Sprint(address.Port), kafkatest.Name("connect"), t.TempDir())
	worker.Stdout, worker.Stderr = &output, &output
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = worker.Wait()
	}()
	t.Cleanup(func() {
		_ = worker.Process.Kill()
		if <-ended; t.Failed() {
			t.Logf("the output of Kafka Connect:\n%s", &output)
		}
	})
	// The first start downloads the worker, which only the test's own timeout bounds.
	for {
		if conn, err := net.Dial("tcp", address.String()); err == nil {
			_ = conn.Close()
			return "http://" + address.String()
		}
		select {
		case <-ended:
			t.Fatal("Kafka Connect has ended")
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// A file goes through a source connector, a query and a sink connector into another file.
func TestRealConnect(t *testing.T) {
	kafkatest.RequireReal(t)
	brokers, dir := kafkatest.Brokers(t), t.TempDir()
	in, out := filepath.Join(dir, "in.txt"), filepath.Join(dir, "out.txt")
	if err := os.WriteFile(in, []byte("ebb\nflood\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := sluicetest.Start(t, withConnect(t, startWorker(t, brokers)), func(config *standalone.Config) {
		config.Kafka.Brokers, config.ServiceID = brokers, kafkatest.Name("test")
	})
	expand := strings.NewReplacer("@in", in, "@out", out, "@", kafkatest.Name("tide")).Replace
	// Connect refuses calls while it starts or rebalances.
	await := func(sql, want string) {
		t.Helper()
		sluicetest.Eventually(t, func() error {
			got := post(t, server, expand(sql))
			if strings.Contains(got, secret) {
				t.Fatalf("the reply has the secret: %s", got)
			} else if !strings.Contains(got, expand(want)) {
				return fmt.Errorf("%s\nwant %s\ngot  %s", sql, want, got)
			}
			return nil
		})
	}
	await("SHOW CONNECTOR PLUGINS;", `{"className":"org.apache.kafka.connect.file.FileStreamSinkConnector","type":"sink"`)
	await(`SET 'auto.offset.reset' = 'earliest';
		CREATE STREAM tides (text STRING) WITH (KAFKA_TOPIC = '@_plain', VALUE_FORMAT = 'KAFKA', PARTITIONS = 1);
		CREATE STREAM loud WITH (KAFKA_TOPIC = '@_loud') AS SELECT UCASE(text) AS text FROM tides;`, "CSAS_LOUD")
	const reader = `reader WITH ('connector.class' = 'FileStreamSource', 'file' = '@in', 'topic' = '@_plain', 'password' = '` + secret + `');`
	await("CREATE SOURCE CONNECTOR IF NOT EXISTS "+reader, `"warnings":[]`)
	await("CREATE SOURCE CONNECTOR "+reader, "connector READER already exists")
	await("CREATE SINK CONNECTOR IF NOT EXISTS `the writer` WITH ('connector.class' = 'FileStreamSink', 'file' = '@out', 'topics' = '@_loud');", `"warnings":[]`)
	await(`CREATE SOURCE CONNECTOR bad WITH ('connector.class' = 'FileStreamSource', 'topic' = '@_plain', 'batch.size' = '`+secret+`');`, "Invalid value [hidden] for configuration batch.size")
	sluicetest.Eventually(t, func() error {
		if got, _ := os.ReadFile(out); string(got) != "EBB\nFLOOD\n" {
			return fmt.Errorf("the sink has written %q", got)
		}
		return nil
	})
	await("SHOW SINK CONNECTORS;", `"connectors":[{"name":"the writer","type":"sink","className":"FileStreamSink","state":"RUNNING (1/1 tasks RUNNING)"}]`)
	await("DESCRIBE CONNECTOR reader;", `"sources":[{"name":"TIDES",`)
	await("DROP CONNECTOR IF EXISTS reader; DROP CONNECTOR IF EXISTS `the writer`; SHOW CONNECTORS;", `"connectors":[]`)
	await("DESCRIBE CONNECTOR reader;", "there is no connector named READER")
}
