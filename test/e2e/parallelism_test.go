package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
)

func TestParallelismSpreadsANarrowTopicOverWorkers(t *testing.T) {
	p := newPlacing(t)
	// The windows have no grace, so they lose any event that the join's five tasks or its two partitions bring late.
	p.exec(`CREATE STREAM s (id BIGINT, v BIGINT) WITH (KAFKA_TOPIC='#s', VALUE_FORMAT='JSON', PARTITIONS=1);
		CREATE TABLE t (id BIGINT PRIMARY KEY, v BIGINT) WITH (KAFKA_TOPIC='#t', VALUE_FORMAT='JSON', PARTITIONS=1);
		CREATE STREAM joined (id BIGINT KEY, v BIGINT) WITH (KAFKA_TOPIC='#joined', VALUE_FORMAT='JSON', PARTITIONS=2);
		INSERT INTO joined WITH (PARALLELISM=5, QUERY_ID='JOINING') SELECT s.id AS id, s.v * t.v AS v FROM s JOIN t ON s.id = t.id;
		CREATE TABLE windows WITH (KAFKA_TOPIC='#windows', PARALLELISM=3) AS SELECT id, SUM(v) AS v FROM joined
			WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 1 DAY, GRACE PERIOD 0 SECONDS) GROUP BY id`)
	const keys = 10
	for id := range keys {
		p.exec(fmt.Sprintf("INSERT INTO t (ROWTIME, id, v) VALUES (%d, %d, 2)", openingTime, id))
	}
	check := func(first, last int64, partitions int) {
		for round := first; round <= last; round++ {
			for id := range keys {
				p.put("s", id%partitions, openingTime+round*1000, "", fmt.Sprintf(`{"id":%d,"v":1}`, id))
			}
		}
		for id := range keys {
			p.holds(fmt.Sprint("SELECT SUM(v) FROM windows WHERE id = ", id), []string{row(2 * last)})
		}
	}
	check(1, 10, 1)
	_, err := kafkatest.Admin(t, p.Brokers).UpdatePartitions(t.Context(), 2, p.prefix+"s")
	require.NoError(t, err)
	p.connect()
	check(11, 20, 2)

	tasks, workers := map[uint32]int{}, map[string]bool{}
	for _, query := range p.Status().Queries {
		for _, task := range query.Tasks {
			if query.Id == "JOINING" {
				tasks[task.Task.Fragment]++
				workers[task.Worker] = workers[task.Worker] || task.Task.Fragment == 2
			}
		}
	}
	require.Equal(t, map[uint32]int{0: 2, 1: 1, 2: 5}, tasks)
	require.Equal(t, map[string]bool{p.Workers[0].Address: true, p.Workers[1].Address: true}, workers)
}
