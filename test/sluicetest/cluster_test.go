package sluicetest_test

import (
	"fmt"
	"testing"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

func TestClusterOutlivesAWorker(t *testing.T) {
	cluster := sluicetest.StartCluster(t, sluicetest.ClusterConfig{Coordinators: 3, Workers: 2})
	sluicetest.Exec(t, cluster.Client, fmt.Sprintf(`
		CREATE STREAM s (id INT KEY, n INT) WITH (KAFKA_TOPIC='%s', PARTITIONS=2, FORMAT='JSON');
		CREATE TABLE t WITH (KAFKA_TOPIC='%s') AS SELECT id, SUM(n) AS total FROM s GROUP BY id;`, kafkatest.Name("s"), kafkatest.Name("t")))
	cluster.AwaitBalance()
	cluster.Workers[0].Kill()
	sluicetest.Exec(t, cluster.Client, "INSERT INTO s VALUES (1, 7)")
	sluicetest.Eventually(t, func() error {
		for total, err := range client.Select[int](t.Context(), cluster.Client, "SELECT total FROM t") {
			if total == 7 || err != nil {
				return err
			}
		}
		return fmt.Errorf("the row has not arrived")
	})
}
