package kafka_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// partition is the only one of a new topic.
type partition struct {
	*testing.T
	record.Partition
	id       []byte
	settings kafka.Settings
	admin    *kadm.Client
	fetcher  *kafka.Fetcher
}

func newPartition(t *testing.T) *partition {
	t.Parallel()
	p := &partition{T: t, settings: kafka.Settings{Brokers: kafkatest.Brokers(t)}}
	p.admin = kafkatest.Admin(t, p.settings.Brokers)
	p.Topic = kafkatest.Name("records")
	p.id = p.create(p.Topic, nil)
	var err error
	p.fetcher, err = kafka.NewFetcher(p.settings, 0)
	require.NoError(t, err)
	t.Cleanup(p.fetcher.Close)
	return p
}

func (p *partition) create(topic string, configs map[string]*string) (id []byte) {
	require.Eventually(p, func() bool {
		created, err := p.admin.CreateTopic(p.Context(), 1, 1, configs, topic)
		id = created.ID[:]
		return err == nil
	}, time.Minute, 50*time.Millisecond)
	return id
}

func (p *partition) producer(id string) (producer *kafka.Producer) {
	require.Eventually(p, func() bool {
		producer, _ = kafka.NewProducer(p.Context(), p.settings, p.Topic+id)
		return producer != nil
	}, time.Minute, 50*time.Millisecond)
	p.Cleanup(producer.Close)
	return producer
}

func (p *partition) outbox(values ...string) *kafka.Outbox {
	o := new(kafka.Outbox)
	for _, value := range values {
		o.Write(p.Partition, &record.Record{Value: []byte(value), Time: record.Now})
	}
	return o
}

func (p *partition) commit(values ...string) {
	producer := p.producer(kafkatest.Name(""))
	require.NoError(p, producer.Commit(p.Context(), []*kafka.Outbox{p.outbox(values...)}))
}

type reader struct {
	*kafka.Cursor
	t       *testing.T
	arrived wake.Signal
}

func (p *partition) open(offset int64, watch ...record.Partition) *reader {
	return p.openWith(kafka.CursorConfig{Offset: offset, Watch: watch})
}

func (p *partition) openWith(cfg kafka.CursorConfig) *reader {
	r := &reader{t: p.T, arrived: wake.NewSignal()}
	cfg.Partition, cfg.TopicID, cfg.Notify = p.Partition, p.id, r.arrived.Notify
	r.Cursor = p.fetcher.Open(cfg)
	return r
}

// until reads until it has had enough or there is an error. It waits only as a reader may: when it gets nowhere.
func (r *reader) until(enough func(record.Batch) bool) error {
	for next := int64(-3); ; {
		batch, err := r.Read()
		if err != nil || enough(batch) {
			return err
		}
		if batch.Next == next {
			select {
			case <-r.arrived:
			case <-time.After(time.Minute):
				r.t.Fatal("the cursor gives nothing more")
			}
		}
		next = batch.Next
	}
}

func (r *reader) values(n int) (values []string) {
	require.NoError(r.t, r.until(func(batch record.Batch) bool {
		for _, rec := range batch.Records {
			values = append(values, string(rec.Value))
		}
		return len(values) >= n
	}))
	return values
}

func TestRecordsComeBackAsTheyWereWritten(t *testing.T) {
	for _, compression := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		t.Run(compression, func(t *testing.T) {
			p := newPartition(t)
			p.settings.Properties = map[string]string{"compression.type": compression}
			want := []record.Record{
				{Key: nil, Value: []byte{}, Time: 0, Offset: 0},
				{Key: []byte{}, Value: nil, Time: 7, Offset: 1, Headers: vector.Headers(vector.AppendHeader(vector.AppendHeader(nil, "a", nil), "a", []byte("x")))},
				{Key: []byte("k"), Value: make([]byte, 200_000), Time: 3, Offset: 2},
			}
			compressor, err := p.settings.Compressor()
			require.NoError(t, err)
			o := &kafka.Outbox{Compressor: compressor}
			for _, r := range want {
				o.Write(p.Partition, &r)
			}
			require.NoError(t, p.producer("").Commit(t.Context(), []*kafka.Outbox{o}))
			require.EqualValues(t, 2, o.LastOffset())
			require.NoError(t, p.open(record.Earliest).until(func(batch record.Batch) bool {
				if len(batch.Records) > 0 {
					require.Equal(t, want, batch.Records)
				}
				return len(batch.Records) > 0
			}))
		})
	}
}

func TestOnlyCommittedRecordsAreReadAndMarkersArePassed(t *testing.T) {
	p := newPartition(t)
	p.commit("first")
	client, err := p.settings.NewClient(kgo.TransactionalID(p.Topic), kgo.DefaultProduceTopic(p.Topic))
	require.NoError(t, err)
	defer client.Close()
	for _, value := range []string{"aborted", "kept", "aborted"} {
		require.NoError(t, client.BeginTransaction())
		require.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
		p.commit("between")
		require.NoError(t, client.EndTransaction(t.Context(), value == "kept"))
	}
	r := p.open(0)
	require.Equal(t, []string{"first", "between", "kept", "between", "between"}, r.values(5))
	require.NoError(t, r.until(func(batch record.Batch) bool {
		require.Empty(t, batch.Records)
		return batch.Next == 14 && batch.End == 14
	}))
}

func TestCursorsOnOnePartitionKeepTheirOwnPositions(t *testing.T) {
	p := newPartition(t)
	// More than a cursor holds, and more than a batch.
	values := make([]string, 40_000)
	for i := range values {
		values[i] = strconv.Itoa(i) + rand.Text()
	}
	p.commit(values...)
	stalled, late, moving := p.open(0), p.open(39_000), p.open(5)
	require.Equal(t, values[39_000:], late.values(1000))
	require.Equal(t, values[5], moving.values(1)[0])
	for _, offset := range []int64{39_990, 20_000, 39_999, 3} {
		moving.MoveTo(offset)
		require.Equal(t, values[offset], moving.values(1)[0])
	}
	p.commit("more")
	require.Equal(t, []string{"more"}, late.values(1))
	require.Equal(t, append(values, "more"), stalled.values(len(values)+1))
}

func TestWatchedEndsAreNoOlderThanTheRecords(t *testing.T) {
	p := newPartition(t)
	other := record.Partition{Topic: kafkatest.Name("watched")}
	p.create(other.Topic, nil)
	r := p.open(0, other)
	kafkatest.Produce(t, p.settings.Brokers, &kgo.Record{Topic: other.Topic})
	p.commit("a")
	require.NoError(t, r.until(func(batch record.Batch) bool {
		if len(batch.Records) > 0 {
			require.Equal(t, record.Ends{other: 1, record.PartitionCount(other.Topic): 1}, batch.Ends)
		}
		return len(batch.Records) > 0
	}))
}

func TestRecordsAreHeldBackUntilTheWatchedEndsAreKnown(t *testing.T) {
	p := newPartition(t)
	p.commit("a")
	other := record.Partition{Topic: kafkatest.Name("watched"), Index: 1}
	p.create(other.Topic, nil)
	watching := p.open(0, other)
	require.Equal(t, []string{"a"}, p.open(0).values(1))
	batch, err := watching.Read()
	require.NoError(t, err)
	require.Empty(t, batch.Records)
	_, err = p.admin.CreatePartitions(t.Context(), 1, other.Topic)
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, watching.values(1))
}

func TestASilentBrokerIsNotAskedBeforeEachFetchFromOthers(t *testing.T) {
	t.Parallel()
	brokers, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(1, "good", "bad"))
	require.NoError(t, err)
	t.Cleanup(brokers.Close)
	require.NoError(t, errors.Join(brokers.MoveTopicPartition("good", 0, 0), brokers.MoveTopicPartition("bad", 0, 1)))
	var ignored atomic.Int32
	brokers.ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		brokers.KeepControl()
		silent := brokers.CurrentNode() == 1
		if silent {
			ignored.Add(1)
		}
		return nil, nil, silent
	})
	p := &partition{T: t, Partition: record.Partition{Topic: "good"}, settings: kafka.Settings{Brokers: brokers.ListenAddrs()}}
	p.fetcher, err = kafka.NewFetcher(p.settings, 0)
	require.NoError(t, err)
	t.Cleanup(p.fetcher.Close)

	watching, other := p.open(0, record.Partition{Topic: "bad"}), p.open(0)
	const rounds = 20
	for range rounds {
		kafkatest.Produce(t, p.settings.Brokers, &kgo.Record{Topic: "good", Value: []byte("a")})
		require.Equal(t, []string{"a"}, other.values(1))
	}
	require.Less(t, ignored.Load(), int32(rounds/2))
	batch, _ := watching.Read()
	require.Empty(t, batch.Records)
	watching.Close()
	require.NoError(t, brokers.RemoveNode(1))
	// A cursor gives up after a while, and its task opens another.
	require.Eventually(t, func() bool {
		again := p.open(0, record.Partition{Topic: "bad"})
		defer again.Close()
		return again.until(func(batch record.Batch) bool { return len(batch.Records) > 0 }) == nil
	}, time.Minute, time.Millisecond)
}

func TestRemovedRecordsAreAnError(t *testing.T) {
	p := newPartition(t)
	kafkatest.Produce(t, p.settings.Brokers, &kgo.Record{Topic: p.Topic}, &kgo.Record{Topic: p.Topic, Value: []byte("kept")})
	aux, err := kafka.NewAuxClient(p.settings)
	require.NoError(t, err)
	defer aux.Close()
	require.NoError(t, aux.Trim(t.Context(), map[record.Partition]int64{p.Partition: 1}))
	require.ErrorIs(t, p.open(0).until(func(record.Batch) bool { return false }), kafka.ErrOutOfRange)
	require.Equal(t, []string{"kept"}, p.open(record.Earliest).values(1))
}

func TestARecreatedTopicIsAnError(t *testing.T) {
	p := newPartition(t)
	p.commit("old")
	r := p.open(0)
	r.values(1)
	_, err := p.admin.DeleteTopic(t.Context(), p.Topic)
	require.NoError(t, err)
	p.create(p.Topic, nil)
	for _, r := range []*reader{r, p.open(0)} {
		require.ErrorIs(t, r.until(func(record.Batch) bool { return false }), kafka.ErrRecreated)
	}
}

func TestOneRefusedRecordFailsTheCommitAndIsTracedToItsOutbox(t *testing.T) {
	for name, refused := range map[string]struct{ bytes, index int }{"larger than a batch": {2 << 20, 0}, "larger than the limit": {5000, 0}, "no such partition": {1, 9}} {
		t.Run(name, func(t *testing.T) {
			p := newPartition(t)
			small := record.Partition{Topic: kafkatest.Name("small"), Index: int32(refused.index)}
			p.create(small.Topic, map[string]*string{"max.message.bytes": kadm.StringPtr("1000")})
			good, bad, value := p.outbox("lost"), new(kafka.Outbox), make([]byte, refused.bytes)
			_, _ = rand.Read(value)
			bad.Write(small, &record.Record{Value: value})
			producer := p.producer("")
			require.Error(t, producer.Commit(t.Context(), []*kafka.Outbox{good, bad}))
			require.NoError(t, good.Fault())
			require.ErrorContains(t, bad.Fault(), small.Topic)

			require.NoError(t, p.producer("").Commit(t.Context(), []*kafka.Outbox{p.outbox("next")}))
			require.Equal(t, []string{"next"}, p.open(0).values(1))
		})
	}
}

func TestAPartitionThatNeverAcknowledgesIsTracedUnlessKafkaIsDown(t *testing.T) {
	for name, down := range map[string]bool{"one broker is silent": false, "the transaction's coordinator is too": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			brokers, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(1, "good", "bad"))
			require.NoError(t, err)
			t.Cleanup(brokers.Close)
			require.NoError(t, errors.Join(brokers.MoveTopicPartition("good", 0, 0), brokers.MoveTopicPartition("bad", 0, 1)))
			p := &partition{T: t, Partition: record.Partition{Topic: "good"}, settings: kafka.Settings{Brokers: brokers.ListenAddrs()}}
			producer, good, bad := p.producer(""), p.outbox("lost"), new(kafka.Outbox)
			bad.Write(record.Partition{Topic: "bad"}, &record.Record{Value: []byte("stuck")})
			brokers.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
				brokers.KeepControl()
				_, produces := request.(*kmsg.ProduceRequest)
				_, describes := request.(*kmsg.DescribeTransactionsRequest)
				return nil, nil, produces && brokers.CurrentNode() == 1 || describes && down
			})
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			require.Error(t, producer.Commit(ctx, []*kafka.Outbox{good, bad}))
			require.NoError(t, good.Fault())
			if down {
				require.NoError(t, bad.Fault())
			} else {
				require.ErrorContains(t, bad.Fault(), "writing to bad partition 0")
			}
		})
	}
}

func TestAFencedProducerCommitsNothing(t *testing.T) {
	for _, before := range []int{0, 1} {
		t.Run(fmt.Sprint(before, " commits before"), func(t *testing.T) {
			p := newPartition(t)
			zombie := p.producer("")
			for range before {
				require.NoError(t, zombie.Commit(t.Context(), []*kafka.Outbox{p.outbox("live")}))
			}
			successor, o := p.producer(""), p.outbox("zombie")
			require.Error(t, zombie.Commit(t.Context(), []*kafka.Outbox{o}))
			require.NoError(t, o.Fault())
			require.NoError(t, successor.Commit(t.Context(), []*kafka.Outbox{p.outbox("live")}))
			require.NotContains(t, p.open(0).values(before+1), "zombie")
		})
	}
}

func TestAFailureToConnectNamesTheBroker(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	settings := kafka.Settings{Brokers: kafkatest.Brokers(t)}
	_, err := kafka.NewProducer(ctx, settings, "id")
	require.ErrorContains(t, err, settings.Brokers[0])
}

func TestATransactionThatStaysOpenIsAnErrorUntilItEnds(t *testing.T) {
	p := newPartition(t)
	writer, err := p.settings.NewClient(kgo.TransactionalID(p.Topic), kgo.TransactionTimeout(5*time.Minute))
	require.NoError(t, err)
	defer writer.Close()
	require.Eventually(t, func() bool { _, _, err := writer.ProducerID(t.Context()); return err == nil }, time.Minute, 50*time.Millisecond)
	require.NoError(t, writer.BeginTransaction())
	require.NoError(t, writer.ProduceSync(t.Context(), &kgo.Record{Topic: p.Topic, Value: []byte("held")}).FirstErr())

	read := func(maxOpen time.Duration) (err error) {
		cursor := p.fetcher.Open(kafka.CursorConfig{Partition: p.Partition, MaxOpen: maxOpen, Notify: func() {}})
		defer cursor.Close()
		require.Eventually(t, func() bool {
			var batch record.Batch
			batch, err = cursor.Read()
			return err != nil || len(batch.Records) > 0
		}, time.Minute, 10*time.Millisecond)
		return err
	}
	require.ErrorIs(t, read(time.Millisecond), kafka.ErrHanging)
	require.ErrorIs(t, read(time.Hour), kafka.ErrHanging, "a retry is told at once")
	require.NoError(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
	require.Eventually(t, func() bool { return read(time.Hour) == nil }, time.Minute, 10*time.Millisecond)
}
