package kafka_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

var protocols = map[string]bool{"partitions join by being written to": false, "partitions are enlisted": true}

// ledger writes random records, and knows what each of its writers has put in each partition.
type ledger struct {
	*testing.T
	*rand.Rand
	settings   kafka.Settings
	topic      string
	partitions int32
	written    map[string][]string
	count      int
}

func newLedger(t *testing.T, brokers []string, partitions int32, configs map[string]*string) *ledger {
	l := &ledger{
		T: t, Rand: rand.New(rand.NewPCG(1, 0)), settings: kafka.Settings{Brokers: brokers},
		topic: kafkatest.Name("ledger"), partitions: partitions, written: map[string][]string{},
	}
	_, err := kafkatest.Admin(t, brokers).CreateTopic(t.Context(), partitions, 1, configs, l.topic)
	require.NoError(t, err)
	return l
}

func (l *ledger) producer(explicit bool) (producer *kafka.Producer) {
	require.Eventually(l, func() bool {
		producer, _ = kafka.NewProducerOfProtocol(l.Context(), l.settings, l.topic, explicit)
		return producer != nil
	}, time.Minute, 50*time.Millisecond)
	l.Cleanup(producer.Close)
	return producer
}

// outboxes returns those of three writers, with up to most records in each.
func (l *ledger) outboxes(most int) (outboxes []*kafka.Outbox) {
	compressor, err := l.settings.Compressor()
	require.NoError(l, err)
	for writer := range 3 {
		o := &kafka.Outbox{Compressor: compressor}
		for range 1 + l.IntN(most) {
			to, tag := record.Partition{Topic: l.topic, Index: l.Int32N(l.partitions)}, fmt.Append(nil, l.count)
			r := record.Record{
				Key: fmt.Append(nil, writer), Value: fmt.Appendf(nil, "%0*x", l.IntN(1<<l.IntN(12)), l.Uint64()),
				Headers: vector.Headers(vector.AppendHeader(nil, "tag", tag)), Time: 1 + l.Int64N(1<<l.IntN(40)),
			}
			o.Write(to, &r)
			l.count++
			note(l.written, to.Index, r.Key, r.Value, tag, r.Time)
		}
		outboxes = append(outboxes, o)
	}
	return outboxes
}

func note(entries map[string][]string, partition int32, writer, value, tag []byte, millis int64) {
	place := fmt.Sprintf("writer %s in partition %d", writer, partition)
	entries[place] = append(entries[place], fmt.Sprintf("%s at %d: %s", tag, millis, value))
}

// check has the library's consumer read the topic.
func (l *ledger) check() {
	read := map[string][]string{}
	for _, r := range kafkatest.Consume(l, l.settings.Brokers, l.topic, l.count) {
		note(read, r.Partition, r.Key, r.Value, r.Headers[0].Value, r.Timestamp.UnixMilli())
	}
	require.Equal(l, l.written, read)
}

func TestEachWritersRecordsArriveOnceAndInOrder(t *testing.T) {
	for name, explicit := range protocols {
		for _, limit := range []string{"1048588", "3000"} {
			t.Run(name+", in batches of "+limit, func(t *testing.T) {
				t.Parallel()
				l := newLedger(t, kafkatest.Brokers(t), 2, map[string]*string{"max.message.bytes": &limit, "retention.ms": kadm.StringPtr("-1")})
				producer := l.producer(explicit)
				for _, most := range []int{1, 20_000, 5, 300, 1} {
					require.NoError(t, producer.Commit(t.Context(), l.outboxes(most)))
				}
				l.check()
			})
		}
	}
}

// lossyListener closes a connection in place of one answer in n, which the broker has by then acted on.
type lossyListener struct {
	net.Listener
	every *atomic.Int32
}

type lossyConn struct {
	net.Conn
	lossyListener
}

func (l lossyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return lossyConn{conn, l}, err
}

func (c lossyConn) Close() error { return c.Conn.Close() }

func (c lossyConn) Write(answer []byte) (int, error) {
	// A fixed period could be that of a retry, which would then never succeed.
	if every := c.every.Load(); every > 0 && rand.Int32N(every) == 0 {
		c.Close()
	}
	return c.Conn.Write(answer)
}

func TestLostAnswersAndMovingLeadersRepeatNothing(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"newest": kversion.Stable(), "3.7": kversion.V3_7_0(), "2.6": kversion.V2_6_0()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var every atomic.Int32
			brokers, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.MaxVersions(versions), kfake.ListenFn(func(network, address string) (net.Listener, error) {
				listener, err := net.Listen(network, address)
				return lossyListener{listener, &every}, err
			}))
			require.NoError(t, err)
			t.Cleanup(brokers.Close)
			l := newLedger(t, brokers.ListenAddrs(), 5, nil)
			producer := l.producer(false)
			for round := range int32(12) {
				every.Store(7 + round%5)
				if round%3 == 2 {
					brokers.ShufflePartitionLeaders()
				}
				require.NoError(t, producer.Commit(t.Context(), l.outboxes(200)))
			}
			every.Store(0)
			l.check()
		})
	}
}

// smallBatches has a commit of a few hundred records take many batches for each partition.
var smallBatches = map[string]*string{"max.message.bytes": new("3000"), "retention.ms": new("-1")}

// deafConn closes in place of one read in n, whatever requests are under way.
type deafConn struct {
	net.Conn
	every, closed *atomic.Int32
}

func (c deafConn) Read(answer []byte) (int, error) {
	n, err := c.Conn.Read(answer)
	if every := c.every.Load(); err == nil && every > 0 && rand.Int32N(every) == 0 {
		c.closed.Add(1)
		c.Close()
		return 0, net.ErrClosed
	}
	return n, err
}

func TestBatchesUnderWayWhenAConnectionBreaksArriveOnceAndInOrder(t *testing.T) {
	// The embedded broker opens a transaction for a stale request before it checks the epoch.
	kafkatest.RequireReal(t)
	for name, explicit := range protocols {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLedger(t, kafkatest.Brokers(t), 2, smallBatches)
			producer := l.producer(explicit)
			var every, closed atomic.Int32
			producer.DialWith(func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, address)
				return deafConn{conn, &every, &closed}, err
			})
			for every.Store(25); closed.Load() < 15; {
				require.NoError(t, producer.Commit(t.Context(), l.outboxes(300)))
			}
			l.check()
		})
	}
}

func TestBatchesBehindOneThatFailsArriveOnceAndInOrder(t *testing.T) {
	t.Parallel()
	brokers, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(brokers.Close)
	var overtaking atomic.Int32
	failed := int32(-1) // the sequence number of the last request, if that was failed
	brokers.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		brokers.KeepControl()
		topic, batch := request.(*kmsg.ProduceRequest).Topics[0], new(kmsg.RecordBatch)
		err := batch.ReadFrom(topic.Partitions[0].Records)
		if failed >= 0 && batch.FirstSequence > failed {
			overtaking.Add(1)
		}
		if failed = -1; err != nil || rand.IntN(10) > 0 {
			return nil, nil, false
		}
		failed = batch.FirstSequence
		answer := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		answer.Partitions = []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.NotLeaderForPartition.Code}}
		return &kmsg.ProduceResponse{Version: request.GetVersion(), Topics: []kmsg.ProduceResponseTopic{answer}}, nil, true
	})
	l := newLedger(t, brokers.ListenAddrs(), 1, smallBatches)
	producer := l.producer(false)
	for commits := 0; overtaking.Load() < 10; commits++ {
		require.Less(t, commits, 200, "no batch is sent before the one ahead of it is answered")
		require.NoError(t, producer.Commit(t.Context(), l.outboxes(300)))
	}
	l.check()
}

func TestAnUnfinishedTransactionIsAbortedByTheNextProducer(t *testing.T) {
	for name, explicit := range protocols {
		t.Run(name, func(t *testing.T) {
			p := newPartition(t)
			l := newLedger(t, p.settings.Brokers, 1, nil)
			zombie, lost := l.producer(explicit), p.outbox("lost")
			lost.Write(record.Partition{Topic: l.topic}, &record.Record{Value: make([]byte, 2<<20)})
			require.ErrorIs(t, zombie.Commit(t.Context(), []*kafka.Outbox{lost}), kerr.MessageTooLarge)
			require.NoError(t, l.producer(explicit).Commit(t.Context(), []*kafka.Outbox{p.outbox("kept")}))
			require.Equal(t, []string{"kept"}, p.open(0).values(1))
		})
	}
}

// answering starts a broker that stores nothing, and answers each batch for a partition as it is told.
func answering(t *testing.T, answer func(partition int32) *kerr.Error) *kfake.Cluster {
	brokers, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(brokers.Close)
	brokers.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		brokers.KeepControl()
		topic := request.(*kmsg.ProduceRequest).Topics[0]
		answers := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, p := range topic.Partitions {
			answered := kmsg.ProduceResponseTopicPartition{Partition: p.Partition}
			if err := answer(p.Partition); err != nil {
				answered.ErrorCode = err.Code
			}
			answers.Partitions = append(answers.Partitions, answered)
		}
		return &kmsg.ProduceResponse{Version: request.GetVersion(), Topics: []kmsg.ProduceResponseTopic{answers}}, nil, true
	})
	return brokers
}

func TestAStallIsTracedOnlyToThePartitionThatCausesIt(t *testing.T) {
	for name, c := range map[string]struct {
		// The second partition gets these answers in turn, while the first takes a long backlog.
		answers []*kerr.Error
		blamed  bool
	}{
		"it lacks replicas":                  {[]*kerr.Error{kerr.NotEnoughReplicas}, true},
		"it is on the move":                  {[]*kerr.Error{kerr.UnknownTopicOrPartition, kerr.NotLeaderForPartition}, true},
		"the transaction before is not over": {[]*kerr.Error{kerr.ConcurrentTransactions}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asked int
			brokers := answering(t, func(partition int32) *kerr.Error {
				if partition == 0 {
					return nil
				}
				asked++
				return c.answers[asked%len(c.answers)]
			})
			l := newLedger(t, brokers.ListenAddrs(), 2, nil)
			producer, busy, stuck := l.producer(false), new(kafka.Outbox), new(kafka.Outbox)
			for range 40 {
				busy.Write(record.Partition{Topic: l.topic}, &record.Record{Value: make([]byte, 600<<10)})
			}
			stuck.Write(record.Partition{Topic: l.topic, Index: 1}, &record.Record{})
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			require.ErrorIs(t, producer.Commit(ctx, []*kafka.Outbox{busy, stuck}), context.DeadlineExceeded)
			require.NoError(t, busy.Fault())
			require.Equal(t, c.blamed, stuck.Fault() != nil)
		})
	}
}

func TestOnlyAnAnswerAboutItsPartitionIsAnOutboxsFault(t *testing.T) {
	for refusal, own := range map[*kerr.Error]bool{
		kerr.TopicAuthorizationFailed: true, kerr.InvalidRecord: true, kerr.CorruptMessage: true,
		kerr.ProducerFenced: false, kerr.InvalidProducerEpoch: false, kerr.OutOfOrderSequenceNumber: false, kerr.TransactionAbortable: false,
	} {
		t.Run(refusal.Message, func(t *testing.T) {
			t.Parallel()
			brokers := answering(t, func(int32) *kerr.Error { return refusal })
			var ends atomic.Int32
			brokers.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				ends.Add(1)
				return nil, nil, false
			})
			l := newLedger(t, brokers.ListenAddrs(), 1, nil)
			outboxes := l.outboxes(3)
			require.ErrorIs(t, l.producer(false).Commit(t.Context(), outboxes), refusal)
			require.Zero(t, ends.Load())
			for _, o := range outboxes {
				require.Equal(t, own, o.Fault() != nil)
			}
		})
	}
}

func TestABrokerThatHasGoneIsNoOutboxsFault(t *testing.T) {
	t.Parallel()
	brokers, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	l := newLedger(t, brokers.ListenAddrs(), 1, nil)
	producer, outboxes := l.producer(false), l.outboxes(1)
	require.NoError(t, producer.Commit(t.Context(), l.outboxes(1)))
	brokers.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	require.ErrorIs(t, producer.Commit(ctx, outboxes), context.DeadlineExceeded)
	require.NoError(t, outboxes[0].Fault())
}

func TestWritingToARecreatedTopicIsAnError(t *testing.T) {
	p := newPartition(t)
	producer, o := p.producer(""), p.outbox("new")
	require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{p.outbox("old")}))
	_, err := p.admin.DeleteTopic(t.Context(), p.Topic)
	require.NoError(t, err)
	p.create(p.Topic, nil)
	require.ErrorIs(t, producer.Commit(t.Context(), []*kafka.Outbox{o}), kafka.ErrRecreated)
	require.NoError(t, o.Fault())
}
