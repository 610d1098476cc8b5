package worker_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
)

func TestARestoreIsNotEndedByADeposedLeader(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.NewCluster(t)
	c := newCounter(newClusterOn(t, brokers.Addresses[:kafkatest.Sick]))
	run := func() {
		m := c.join()
		c.assign(m, c.tasks, nil)
		c.await(m, c.query, in(running))
		c.check()
		require.NoError(t, m.stop())
	}
	run()
	brokers.Depose()
	c.client.ForceMetadataRefresh()
	run()
	brokers.Mislead()
	run()
}
