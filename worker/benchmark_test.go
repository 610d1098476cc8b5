package worker_test

import (
	"crypto/rand"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker"
)

func processCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func withDefaults(cfg *worker.Config, _ *member) { cfg.Executors, cfg.CommitInterval = 0, 0 }

// BenchmarkBacklog gives the worker's CPU for each record, Kafka to Kafka. The broker must be another process.
func BenchmarkBacklog(b *testing.B) {
	kafkatest.RequireReal(b)
	const bids, chunk = 1_000_000, 10_000
	c := newClusterOn(b, kafkatest.Brokers(b))
	c.sql(`CREATE STREAM bids (id STRING KEY, auction BIGINT, price BIGINT, note STRING) WITH (kafka_topic='#bids', value_format='JSON', partitions=4)`)
	for first := 0; first < bids; first += chunk {
		var records []string
		for i := first; i < first+chunk; i++ {
			records = append(records, fmt.Sprintf(`%d {"auction":%d,"price":%d,"note":"%s%0120d"}`, i, i%1000, i*7919%100_000, rand.Text(), i))
		}
		c.produce("#bids", records...)
	}
	for _, workload := range []struct {
		name, kind, query string
		copies            int
	}{
		{"copy", "STREAM", `SELECT * FROM bids`, 1},
		{"filter", "STREAM", `SELECT * FROM bids WHERE auction = 1`, 1},
		{"ten-filters", "STREAM", `SELECT * FROM bids WHERE auction = 1`, 10},
		{"rekey", "STREAM", `SELECT auction, price FROM bids PARTITION BY auction`, 1},
		{"window", "TABLE", `SELECT auction, LATEST_BY_OFFSET(price) FROM bids WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY auction`, 1},
	} {
		b.Run(workload.name, func(b *testing.B) {
			m, before := c.join(withDefaults), processCPU(b)
			for b.Loop() {
				var queries []*pb.Query
				for range workload.copies {
					name := kafkatest.Name("out")
					queries = append(queries, c.start(fmt.Sprintf(`CREATE %s %s WITH (kafka_topic='#%[2]s') AS %s`, workload.kind, name, workload.query)))
				}
				c.assign(m, tasksOf(queries...), nil)
				for _, query := range queries {
					c.await(m, query, func(r *pb.TaskReport) bool { return r.RecordsIn > 0 && r.Lag == 0 && r.RecordsPerSecond == 0 })
				}
			}
			b.ReportMetric(float64(processCPU(b)-before)/float64(b.N*bids), "cpu-ns/record")
			require.NoError(b, m.stop())
		})
	}
}

// BenchmarkIdleQueries gives the share of a core that 200 queries use with no input.
func BenchmarkIdleQueries(b *testing.B) {
	kafkatest.RequireReal(b)
	c := newClusterOn(b, kafkatest.Brokers(b))
	var queries []*pb.Query
	for i := range 200 {
		queries = append(queries, c.start(fmt.Sprintf(`
			CREATE STREAM in%d (id STRING KEY, kind STRING) WITH (kafka_topic='#in%d', value_format='JSON', partitions=1);
			CREATE TABLE out%[1]d WITH (kafka_topic='#out') AS SELECT kind, COUNT(*) FROM in%[1]d GROUP BY kind`, i, i%50)))
	}
	m := c.join(withDefaults)
	c.assign(m, tasksOf(queries...), nil)
	for _, query := range queries {
		c.await(m, query, in(running))
	}
	time.Sleep(3 * time.Second)
	before := processCPU(b)
	for b.Loop() {
		time.Sleep(5 * time.Second)
	}
	b.ReportMetric(100*float64(processCPU(b)-before)/float64(b.Elapsed()), "%core")
}
