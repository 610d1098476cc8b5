package worker_test

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker"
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

func TestAQueryWhoseSinkLacksReplicasFailsAloneThoughItsAbortHangs(t *testing.T) {
	t.Parallel()
	const abortMillis = 12_345
	brokers := kafkatest.NewCluster(t)
	c := newCounter(newClusterOn(t, brokers.Addresses))
	bad, m := c.start(copyEvents), c.join(oneExecutor)
	c.assign(m, tasksOf(c.query, bad), nil)
	c.check()
	c.mu.Lock()
	shared := m.transactionalIDs[0]
	c.mu.Unlock()
	// Kafka cannot write the abort's marker to that sink either.
	lacking := brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: c.expand("#copied"), Err: kerr.NotEnoughReplicas, Count: -1})
	// It does write those of the other partitions: here, once the test asks for the id with a timeout of its own.
	hanging := brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, TxnID: shared, Err: kerr.ConcurrentTransactions, Count: -1,
		When: func(request kmsg.Request) bool {
			return request.(*kmsg.InitProducerIDRequest).TransactionTimeoutMillis != abortMillis
		}})
	c.send(14)
	c.eventually(func(t *assert.CollectT) { require.Positive(t, hanging.Hits()) })
	abort := kmsg.NewPtrInitProducerIDRequest()
	abort.TransactionalID, abort.TransactionTimeoutMillis = &shared, abortMillis
	_, err := abort.RequestWith(t.Context(), c.client)
	require.NoError(t, err)
	c.check()
	c.await(m, c.query, in(running))
	lacking.Remove()
	kafkatest.Consume(t, brokers.Addresses, c.expand("#copied"), len(c.want))
}

func TestQuotasSlowAQueryAndDoNotFailIt(t *testing.T) {
	kafkatest.RequireReal(t)
	c := newCluster(t)
	clientID := kafkatest.Name("throttled")
	altered, err := c.admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &clientID}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 100_000}, {Key: "consumer_byte_rate", Value: 150_000}},
	}})
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
	query := c.start(events + copyEvents)
	var records []string
	for key := range 50_000 {
		records = append(records, fmt.Sprintf(`%d {"KIND":%q}`, key, rand.Text()))
	}
	c.produce("#events", records...)
	m := c.join(oneExecutor, func(cfg *worker.Config, _ *member) { cfg.Kafka.Properties = map[string]string{"client.id": clientID} })
	c.assign(m, tasksOf(query), nil)
	c.await(m, query, (*pb.TaskReport).GetThrottled)
	c.expect("#copied", records...)
	c.await(m, query, func(r *pb.TaskReport) bool { return r.State == running && r.LastError == "" })
}
