package kafka_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// onSickBroker returns a partition whose leader, which is also its only seed, can be made to misbehave.
func onSickBroker(t *testing.T) (*partition, *kafkatest.Cluster) {
	t.Parallel()
	brokers := kafkatest.NewCluster(t, kfake.SeedTopics(1, "records"))
	brokers.LeadAll()
	p := &partition{T: t, Partition: record.Partition{Topic: "records"}, settings: kafka.Settings{Brokers: brokers.Addresses[kafkatest.Sick:]}}
	p.renewFetcher()
	return p, brokers
}

func (p *partition) renewFetcher() {
	var err error
	p.fetcher, err = kafka.NewFetcher(p.settings, 0)
	require.NoError(p, err)
	p.Cleanup(p.fetcher.Close)
}

func newAdmin(t *testing.T, brokers []string) *kafka.Admin {
	admin, err := kafka.NewAdmin(kafka.Settings{Brokers: brokers})
	require.NoError(t, err)
	t.Cleanup(admin.Close)
	return admin
}

func TestNobodyStaysWithADeposedLeader(t *testing.T) {
	p, brokers := onSickBroker(t)
	p.commit("a")
	running := p.open(0)
	require.Equal(t, []string{"a"}, running.values(1))
	brokers.Depose()
	p.commit("b")
	require.Equal(t, []string{"b"}, running.values(1))

	const end = 4 // with the markers
	p.renewFetcher()
	ends, err := p.fetcher.Ends(t.Context(), []record.Partition{p.Partition}, true)
	require.NoError(t, err)
	require.Equal(t, record.Ends{p.Partition: end}, ends)
	offsets, err := newAdmin(t, p.settings.Brokers).EndOffsets(t.Context(), &kafka.Topic{Name: p.Topic, Replicas: []int32{1}})
	require.NoError(t, err)
	require.Equal(t, []int64{end}, offsets)
}

func TestAnEndIsProvedEvenIfEveryBrokerNamesADeposedLeader(t *testing.T) {
	p, brokers := onSickBroker(t)
	p.commit("a")
	brokers.Depose()
	p.commit("b")
	brokers.Mislead()
	ends, err := p.fetcher.Ends(t.Context(), []record.Partition{p.Partition}, false)
	require.NoError(t, err)
	require.EqualValues(t, 2, ends[p.Partition], "asking is not enough")
	end, err := p.fetcher.ProveEnd(t.Context(), p.Partition, []byte("key"))
	require.NoError(t, err)
	require.EqualValues(t, 4, end)
}

func TestACursorNoticesThatANewLeaderLacksWhatItHasRead(t *testing.T) {
	p, brokers := onSickBroker(t)
	p.commit("a", "b")
	r := p.open(0)
	r.values(2)
	require.NoError(t, brokers.MoveTopicPartition(p.Topic, 0, 0))
	p.commit("c")
	require.Equal(t, []string{"c"}, r.values(1), "a clean election loses nothing")

	brokers.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.OffsetForLeaderEpochResponse{Version: request.GetVersion(), Topics: []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: p.Topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 1}},
		}}}, nil, true
	})
	require.NoError(t, brokers.MoveTopicPartition(p.Topic, 0, 1))
	require.ErrorIs(t, r.until(func(record.Batch) bool { return false }), kafka.ErrTruncated)
}

func TestAHungBrokerHoldsNobodyUpOnceItIsDropped(t *testing.T) {
	p, brokers := onSickBroker(t)
	producer, r := p.producer(""), p.open(0)
	require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{p.outbox("a")}))
	require.Equal(t, []string{"a"}, r.values(1))
	brokers.Hang()
	brokers.Drop()
	require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{p.outbox("b")}))
	require.Equal(t, []string{"b"}, r.values(1))

	// New clients get by the hung seed at their first attempt.
	successor, err := kafka.NewProducer(t.Context(), p.fetcher.Settings(), "successor")
	require.NoError(t, err)
	successor.Close()
	for range 3 {
		require.NoError(t, newAdmin(t, brokers.Addresses).Fence(t.Context(), []string{"successor"}))
		aux, err := kafka.NewAuxClient(kafka.Settings{Brokers: brokers.Addresses})
		require.NoError(t, err)
		t.Cleanup(aux.Close)
		require.Positive(t, (&kafka.TopicRules{Client: aux}).Of(t.Context(), p.Topic).BatchBytes)
	}
}

func TestADroppedBrokerIsNotAskedAgain(t *testing.T) {
	p, brokers := onSickBroker(t)
	other := record.Partition{Topic: "other"}
	_, err := newAdmin(t, brokers.Addresses).CreateTopic(t.Context(), kafka.TopicSpec{Name: other.Topic, Partitions: 1})
	require.NoError(t, err)
	brokers.LeadAll()
	toOther := func() *kafka.Outbox {
		o := new(kafka.Outbox)
		o.Write(other, &record.Record{Value: []byte("a")})
		return o
	}
	producer := p.producer("")
	require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{p.outbox("a"), toOther()}))
	brokers.Depose()
	require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{p.outbox("b")}))

	// The producer still has the dropped broker for the other topic's leader.
	before := brokers.SickWrites()
	require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{toOther()}))
	require.Equal(t, before, brokers.SickWrites())
}

func TestANewTopicExistsBeforeEveryBrokerKnowsOfIt(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.NewCluster(t)
	brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Nodes: []int32{kafkatest.Sick}, Topic: "new", Err: kerr.UnknownTopicOrPartition, Count: -1})
	admin := newAdmin(t, brokers.Addresses)
	_, err := admin.CreateTopic(t.Context(), kafka.TopicSpec{Name: "new", Partitions: 1})
	require.NoError(t, err)
	for range 20 {
		_, err := admin.ExistingTopic(t.Context(), "new")
		require.NoError(t, err)
	}
}

func TestAnIDIsFencedWhileItsAbortWaitsForAPartition(t *testing.T) {
	for state, fenced := range map[string]bool{"PrepareAbort": true, "PrepareCommit": false} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			brokers := kafkatest.NewCluster(t)
			brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.ConcurrentTransactions, Count: -1})
			brokers.ControlKey(kmsg.DescribeTransactions.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				brokers.KeepControl()
				return &kmsg.DescribeTransactionsResponse{
					Version: request.GetVersion(), TransactionStates: []kmsg.DescribeTransactionsResponseTransactionState{{State: state}},
				}, nil, true
			})
			require.Equal(t, fenced, newAdmin(t, brokers.Addresses).Fence(t.Context(), []string{"id"}) == nil)
		})
	}
}

func TestACommitLeavesADeposedBrokerThatKeepsItWaiting(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.EndTxn} {
		t.Run(key.Name(), func(t *testing.T) {
			p, brokers := onSickBroker(t)
			id := "a"
			for brokers.CoordinatorFor(p.Topic+id) != kafkatest.Sick {
				id += "a"
			}
			producer := p.producer(id)
			require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{p.outbox("a")}))
			waits := brokers.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Nodes: []int32{kafkatest.Sick}, Err: kerr.ConcurrentTransactions, Count: -1})
			committed := make(chan error)
			go func() { committed <- producer.Commit(t.Context(), []*kafka.Outbox{p.outbox("b")}) }()
			require.Eventually(t, func() bool { return waits.Hits() > 0 }, time.Minute, time.Millisecond)
			brokers.Drop()
			require.NoError(t, <-committed)
			require.Equal(t, []string{"a", "b"}, p.open(0).values(2))
		})
	}
}

func TestACommitGivesUpOnMarkersThatADegradedPartitionCannotTake(t *testing.T) {
	p, brokers := onSickBroker(t)
	producer := p.producer("")
	require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{p.outbox("a")}))
	brokers.ShrinkISRs()
	brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.ConcurrentTransactions, Count: -1})
	o := p.outbox("b")
	require.ErrorIs(t, producer.Commit(t.Context(), []*kafka.Outbox{o}), kafka.ErrStuck)
	require.NoError(t, o.Fault())
}

func TestTopicsAreManagedWhileAListedBrokerHangs(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.NewCluster(t)
	// It is not Sick, which as the controller alone takes changes.
	const hung = 0
	brokers.ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		brokers.KeepControl()
		return nil, nil, brokers.CurrentNode() == hung
	})
	admin := newAdmin(t, brokers.Addresses)
	_, err := admin.CreateTopic(t.Context(), kafka.TopicSpec{Name: "new", Partitions: 1, Configs: map[string]string{"retention.ms": "7"}})
	require.NoError(t, err)
	require.NoError(t, admin.GrowTopic(t.Context(), "new", 2))
	topics, err := admin.Topics(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 2, topics[0].Partitions())
	settings, err := admin.TopicConfigs(t.Context(), "new")
	require.NoError(t, err)
	require.Equal(t, "7", settings["retention.ms"])
	require.NoError(t, admin.DeleteTopics(t.Context(), []string{"new"}))
}

func TestWritersAndReadersOfATopicLeaveASickBroker(t *testing.T) {
	for name, harm := range map[string]func(*kafkatest.Cluster){
		"hung":    func(c *kafkatest.Cluster) { c.Hang(); c.Drop() },
		"deposed": (*kafkatest.Cluster).Depose,
	} {
		t.Run(name, func(t *testing.T) {
			p, brokers := onSickBroker(t)
			settings := kafka.Settings{Brokers: brokers.Addresses}
			topic, err := newAdmin(t, settings.Brokers).ExistingTopic(t.Context(), p.Topic)
			require.NoError(t, err)
			writers := &kafka.TopicWriters{Settings: settings}
			defer writers.Close()
			writer, err := writers.Acquire(topic)
			require.NoError(t, err)
			reader, err := settings.NewTopicReader(kafka.TopicRead{Topic: p.Topic, Start: map[int32]int64{0: 0}})
			require.NoError(t, err)
			defer reader.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			pass := func(value string) {
				require.NoError(t, writer.Send(ctx, []kafka.TopicRecord{{Value: []byte(value)}}).Wait(ctx))
				for last := ""; last != value; {
					// The embedded broker's epochs can make an election look like a loss of records.
					records, _ := reader.Poll(ctx)
					require.NoError(t, ctx.Err())
					for _, r := range records {
						last = string(r.Value)
					}
				}
			}
			pass("before")
			harm(brokers)
			pass("after")
		})
	}
}
